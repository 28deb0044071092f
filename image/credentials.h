/* Turns the files of [tls], [[bridge]] and [backbone] into their members, and checks that they can work together. */
#pragma once

#include "config/config.h"
#include "crypto/pki.h"
#include "image/input.h"

/* What the files of one key held. No items if it is not set, or if one of them could not be read. */
struct credential_source {
    struct input_place place;
    struct pki_item *items;
};

struct credential_sources {
    struct credential_source cert;
    struct credential_source key;
    struct credential_source second_cert;
    struct credential_source second_key;
    struct credential_source client_ca;
    struct credential_source crl;
};

struct link_sources {
    struct credential_source ca;
    struct credential_source cert;
    struct credential_source key;
};

/* Reports each fault to `input`. Neither the order of the items nor a repeated one changes the result. */
void credentials_assemble(struct input *input, const struct credential_sources *sources, struct config_tls *tls);
void credentials_assemble_link(struct input *input, const struct link_sources *sources, struct bytes_list *ca,
                               struct bytes_list *cert, struct bytes *key);
