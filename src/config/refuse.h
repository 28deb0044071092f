/* What check.c and the checks of links share. */
#pragma once

#include "config/check.h"

#define QUOTED_MAX   80
#define QUOTED(text) BYTES_ARG(bytes_first(text, QUOTED_MAX))

PRINTF(5, 6)
void config_refuse(struct config_checker *checker, const char *key, const void *value, const char *remedy,
                   const char *format, ...);

void config_check_bridges(struct config_checker *checker, const struct config *config);
void config_check_backbone(struct config_checker *checker, const struct config *config);
