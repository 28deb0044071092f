/* The PC's real-time clock, an MC146818. It is taken to show UTC, in this century. */
#include "base/date.h"
#include "kernel/arch/x86_64/x86.h"
#include "kernel/io.h"

#define CMOS_INDEX 0x70
#define CMOS_DATA  0x71

#define RTC_SECOND   0x00
#define RTC_MINUTE   0x02
#define RTC_HOUR     0x04
#define RTC_DAY      0x07
#define RTC_MONTH    0x08
#define RTC_YEAR     0x09
#define RTC_STATUS   0x0a
#define RTC_FORMAT   0x0b
#define UPDATING     0x80
#define FORMAT_24H   0x02
#define FORMAT_PLAIN 0x04 /* not BCD */
#define HOUR_PM      0x80

#define CENTURY   2000
#define TRIES_MAX 10000 /* an update takes 2 ms at most */

static uint8_t cmos_read(uint8_t index)
{
    port_write8(CMOS_INDEX, index);
    return port_read8(CMOS_DATA);
}

static unsigned decode(uint8_t value, uint8_t format)
{
    return format & FORMAT_PLAIN ? value : value / 16 * 10 + value % 16;
}

/* 0 during an update, and for a date that cannot be. */
static int64_t read_once(uint8_t format)
{
    bool updating = cmos_read(RTC_STATUS) & UPDATING;
    uint8_t hour = cmos_read(RTC_HOUR);
    struct date date = {
        .year = CENTURY + decode(cmos_read(RTC_YEAR), format),
        .month = decode(cmos_read(RTC_MONTH), format),
        .day = decode(cmos_read(RTC_DAY), format),
        .hour = decode(hour & ~HOUR_PM, format),
        .minute = decode(cmos_read(RTC_MINUTE), format),
        .second = decode(cmos_read(RTC_SECOND), format),
    };

    if (!(format & FORMAT_24H))
        date.hour = date.hour % 12 + (hour & HOUR_PM ? 12 : 0);
    if (updating || date.month < 1 || date.month > 12 || date.day < 1 || date.day > 31)
        return 0;
    return date_to_unix(&date);
}

/* The clock may tick between two registers, so the date counts once it has been read twice. */
int64_t cmos_date(void)
{
    uint8_t format = cmos_read(RTC_FORMAT);
    int64_t previous = 0;

    if (format == UINT8_MAX)
        return 0;
    for (unsigned tries = 0; tries < TRIES_MAX; tries++) {
        int64_t date = read_once(format);

        if (date != 0 && date == previous)
            return date;
        previous = date;
    }
    return 0;
}
