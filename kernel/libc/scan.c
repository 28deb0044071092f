/* musl's sscanf would bring in streams, wide characters and long doubles. OpenSSL wants it only for
 * the port of a URI, which it parses to check a certificate's name constraints. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/base.h"

int sscanf(const char *text, const char *format, ...)
{
    va_list arguments;
    unsigned long value;
    char *end;

    if (strcmp(format, "%u") != 0 && strcmp(format, "%d") != 0)
        return EOF;
    value = strtoul(text, &end, 10);
    if (end == text)
        return 0;

    va_start(arguments, format);
    *va_arg(arguments, unsigned *) = (unsigned)MIN(value, (unsigned long)INT_MAX);
    va_end(arguments);
    return 1;
}
