/* The Ed25519 key files that flags name. These say why when they fail. */
#pragma once

#include "crypto/signature.h"
#include "tool/tool.h"

/* The keys are in the tool's arena. NULL on failure. */
const struct secret_key *signing_load_secret(struct tool *tool, const char *path);
const struct public_key *signing_load_public(struct tool *tool, const char *path);
