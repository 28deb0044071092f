#include "base/date.h"

#define EPOCH_YEAR  1970
#define END_OF_9999 INT64_C(253402300799)

static int64_t leap_years_through(int64_t year)
{
    return year / 4 - year / 100 + year / 400;
}

/* Days from the start of 1970 to the first of a month. */
static int64_t days_before(int64_t year, unsigned month)
{
    static const uint16_t before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    int64_t leap_days = leap_years_through(month > 2 ? year : year - 1) - leap_years_through(EPOCH_YEAR);

    return (year - EPOCH_YEAR) * 365 + leap_days + before_month[(month - 1) % 12];
}

int64_t date_to_unix(const struct date *date)
{
    int64_t days = days_before(date->year, date->month) + date->day - 1;

    return ((days * 24 + date->hour) * 60 + date->minute) * 60 + date->second;
}

struct date date_from_unix(int64_t unix_time_s)
{
    int64_t time_s = MIN(MAX(unix_time_s, INT64_C(0)), END_OF_9999);
    int64_t days = time_s / SECONDS_PER_DAY;
    unsigned seconds = (unsigned)(time_s % SECONDS_PER_DAY);
    struct date date = {
        .year = EPOCH_YEAR + (unsigned)(days / 365),
        .month = 12,
        .hour = seconds / 3600,
        .minute = seconds / 60 % 60,
        .second = seconds % 60,
    };

    while (days_before(date.year, 1) > days)
        date.year--;
    while (days_before(date.year, date.month) > days)
        date.month--;
    date.day = (unsigned)(days - days_before(date.year, date.month)) + 1;
    return date;
}

void write_date(struct writer *out, int64_t unix_time_s)
{
    struct date date = date_from_unix(unix_time_s);

    write_format(out, "%04u-%02u-%02uT%02u:%02u:%02uZ", date.year, date.month, date.day, date.hour, date.minute,
                 date.second);
}
