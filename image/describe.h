/* The schema and a configuration, written out for people and for editors.
 * If the room runs out, the writer has failed, and the caller can try again with more. */
#pragma once

#include "config/schema.h"

/* Every key with its value, in TOML. Secrets are hidden, and a file shows as the SHA-256 of each item in it. */
void describe_configuration(struct writer *out, const struct config *config);

/* What that has to the right of one key, which is not a list of records. `record` is the struct that holds it. */
void describe_value(struct writer *out, const struct config_key *key, const void *record);

/* JSON Schema, draft 2020-12. */
void describe_json_schema(struct writer *out);

/* The reference in docs/configuration.md. */
void describe_markdown(struct writer *out);
