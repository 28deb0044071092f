/* The release, for the tool and the broker alike. */
#pragma once

#define KEELMQ_VERSION "0.1.0"
