/* For those who write a command line, which words.h reads. */
#pragma once

#include "base/writer.h"

#define WORDS_MAX 256

/* One word, in quotes if it needs them to be read back, and never as an option. */
void words_write(struct writer *out, struct bytes word);
