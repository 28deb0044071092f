/* Revocations that the other nodes of a backbone have made. */
#pragma once

#include "config/revocation.h"

struct admin;

/* It lasts as long as the admin. */
struct registrar *admin_registrar(struct admin *admin);
