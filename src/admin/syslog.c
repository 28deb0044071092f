#include "admin/syslog.h"

#include "base/date.h"

#define FACILITY_DAEMON 3
#define SEVERITIES      8
#define SEQUENCE_ID_MAX INT32_MAX /* 7.3.1 */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_ascii(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] >= 0x80)
            return false;
    }
    return true;
}

static struct bytes whole_characters(struct bytes text, size_t size)
{
    while (size > 0 && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    return bytes_first(text, size);
}

/* A line is printable UTF-8 already, and none of it goes into the header. We have no host name, so the collector
 * uses our address. */
void syslog_write_record(struct writer *out, const struct log_entry *entry)
{
    static const uint8_t severities[] = {
        [LOG_ANNOUNCEMENT] = 5, [LOG_ERROR] = 3, [LOG_WARNING] = 4, [LOG_INFO] = 6, [LOG_DEBUG] = 7};
    struct bytes text = log_entry_text(entry);

    write_format(out, "<%u>1 ", FACILITY_DAEMON * SEVERITIES + severities[entry->level]);
    write_date(out, entry->unix_time_s);
    write_format(out, " - keelmq - - [meta sequenceId=\"%u\"] ", (unsigned)(entry->number % SEQUENCE_ID_MAX + 1));
    if (!is_ascii(text))
        write_bytes(out, BYTES_OF(BYTE_ORDER_MARK));
    write_bytes(out, whole_characters(text, out->capacity - out->size));
}

struct instant syslog_deadline(const struct syslog *syslog)
{
    bool has_lines = syslog->tail && syslog->next_line < log_tail_end(syslog->tail);

    return has_lines ? collector_deadline(&syslog->collector) : NEVER;
}

void syslog_run(struct syslog *syslog, struct instant now)
{
    struct log_entry entry;

    while (instant_reached(syslog_deadline(syslog), now) && collector_is_ready(&syslog->collector, now) &&
           log_tail_read(syslog->tail, syslog->next_line, &entry)) {
        uint8_t memory[DATAGRAM_MAX];
        struct writer out = writer_of(memory, sizeof memory);

        syslog_write_record(&out, &entry);
        collector_send(&syslog->collector, now, writer_bytes(&out));
        syslog->next_line = entry.number + 1;
    }
}
