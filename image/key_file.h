/* Files of keys, certificates and CRLs, in whatever form people have them. */
#pragma once

#include "crypto/pki.h"
#include "image/input.h"

/* Puts the file's items of one kind in front of `*items`, and leaves its others alone.
 * If it has none, or cannot be read, reports why at `place` and returns false. */
MUST_USE bool key_file_read(struct input *input, struct pki *pki, struct input_place place, const char *path,
                            enum pki_kind kind, struct pki_item **items);

/* The same for its items of every kind. */
MUST_USE bool key_file_read_all(struct input *input, struct pki *pki, struct input_place place, const char *path,
                                struct pki_item **items);
