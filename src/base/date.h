/* The Gregorian calendar in UTC, from 1970 on. */
#pragma once

#include "base/writer.h"

#define SECONDS_PER_DAY 86400

struct date {
    unsigned year;
    unsigned month; /* from 1 */
    unsigned day;   /* from 1 */
    unsigned hour;
    unsigned minute;
    unsigned second;
};

int64_t date_to_unix(const struct date *date);

/* A time before 1970 gives the start of 1970, and one after 9999 gives the end of 9999. */
struct date date_from_unix(int64_t unix_time_s);

/* "2026-12-25T04:44:23Z" */
void write_date(struct writer *out, int64_t unix_time_s);
