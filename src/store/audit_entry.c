/* One entry of the audit log, as it is stored and as it is shown. */
#include "base/identity.h"
#include "base/json.h"
#include "base/reader.h"
#include "store/audit.h"

#define FLAG_CHANGE  0x01
#define FLAG_SIGNED  0x02
#define FLAG_CONSOLE 0x04

#define OUTCOME_MAX 32

void audit_entry_write(struct writer *out, const struct audit_entry *entry)
{
    uint8_t *size = write_room(out, sizeof(uint16_t));
    size_t start = out->size;

    write_le64(out, entry->number);
    write_le64(out, (uint64_t)entry->unix_time_s);
    write_u8(out, (entry->is_change ? FLAG_CHANGE : 0) | (entry->is_signed ? FLAG_SIGNED : 0) |
                      (entry->is_from_console ? FLAG_CONSOLE : 0));
    write_bytes(out, BYTES(entry->peer.address.bytes, sizeof entry->peer.address.bytes));
    write_le16(out, entry->peer.port);
    write_prefixed16(out, bytes_first(entry->operator_name, IDENTITY_NAME_MAX));
    write_prefixed16(out, bytes_first(entry->command, AUDIT_TEXT_MAX));
    write_prefixed16(out, bytes_first(entry->outcome, OUTCOME_MAX));
    write_prefixed16(out, bytes_first(entry->message, AUDIT_TEXT_MAX));
    if (size)
        store_be16(size, (uint16_t)(out->size - start));
}

/* A later release may add fields at the end. */
bool audit_entry_read(struct reader *in, struct audit_entry *out)
{
    struct bytes encoded = read_prefixed16(in);
    struct reader fields = reader_of(encoded);
    uint8_t flags;

    out->number = read_le64(&fields);
    out->unix_time_s = (int64_t)read_le64(&fields);
    flags = read_u8(&fields);
    out->is_change = flags & FLAG_CHANGE;
    out->is_signed = flags & FLAG_SIGNED;
    out->is_from_console = flags & FLAG_CONSOLE;
    read_copy(&fields, out->peer.address.bytes, sizeof out->peer.address.bytes);
    out->peer.port = read_le16(&fields);
    out->operator_name = read_prefixed16(&fields);
    out->command = read_prefixed16(&fields);
    out->outcome = read_prefixed16(&fields);
    out->message = read_prefixed16(&fields);
    return !fields.failed && encoded.size <= AUDIT_ENTRY_MAX;
}

void audit_entry_json(struct writer *out, const struct audit_entry *entry)
{
    json_begin_object(out, NULL);
    json_unsigned(out, "number", entry->number);
    json_date(out, "time", entry->unix_time_s);
    json_bytes(out, "operator", entry->operator_name);
    json_string(out, "address", entry->peer.port != 0 ? endpoint_text(&entry->peer).text : NULL);
    json_bool(out, "console", entry->is_from_console);
    json_bool(out, "signed", entry->is_signed);
    json_bool(out, "change", entry->is_change);
    json_bytes(out, "command", entry->command);
    json_bytes(out, "outcome", entry->outcome);
    json_bytes(out, "message", entry->message);
    json_end_object(out);
}
