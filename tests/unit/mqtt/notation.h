/* MQTT packets written as text, so that a protocol case is a line of data. It shares no code with the codec.
 *
 *     30 0a      bytes, in hex
 *     'a/b'      text
 *     `a/b`      text behind its two-byte length
 *     [ ... ]    what is inside, behind its length as a Variable Byte Integer
 *     *100       that many letters
 */
#pragma once

#include "base/bytes.h"

/* Like printf. The result is valid for the next few calls. */
PRINTF(1, 2) struct bytes mqtt_notation(const char *format, ...);
