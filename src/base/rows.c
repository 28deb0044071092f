#include "base/rows.h"

#define ROW_HEADER_SIZE   1 /* the table */
#define RANGE_HEADER_SIZE 4 /* the table, two counts and after_first */

unsigned row_column_count(const struct row_table *table)
{
    unsigned count = table->key_count;

    while (table->columns[count].name)
        count++;
    return count;
}

int row_message_column(const struct row_table *table)
{
    for (int i = 0; table->columns[i].name; i++) {
        if (table->columns[i].type == COLUMN_MESSAGE)
            return i;
    }
    return -1;
}

static size_t values_size(const struct row_table *table, const struct value *values, unsigned count)
{
    size_t size = 0;

    for (unsigned i = 0; i < count; i++)
        size += column_is_number(&table->columns[i]) ? sizeof(uint64_t) : sizeof(uint32_t) + values[i].bytes.size;
    return size;
}

static void write_values(struct writer *out, const struct row_table *table, const struct value *values, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (column_is_number(&table->columns[i])) {
            write_le64(out, (uint64_t)values[i].number);
        } else {
            write_be32(out, (uint32_t)values[i].bytes.size);
            write_bytes(out, values[i].bytes);
        }
    }
}

static void read_values(struct reader *in, const struct row_table *table, struct value *values, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (column_is_number(&table->columns[i]))
            values[i] = (struct value){.number = (int64_t)read_le64(in)};
        else
            values[i] = (struct value){.bytes = read_prefixed32(in)};
    }
}

size_t row_size(const struct row *row)
{
    const struct row_table *table = &row_tables[row->table];

    return ROW_HEADER_SIZE + values_size(table, row->values, row_column_count(table));
}

void row_write(struct writer *out, const struct row *row)
{
    const struct row_table *table = &row_tables[row->table];

    write_u8(out, row->table);
    write_values(out, table, row->values, row_column_count(table));
}

bool row_parse(struct bytes encoded, struct row *out)
{
    struct reader in = reader_of(encoded);
    uint8_t id = read_u8(&in);

    if (id >= TABLE_COUNT || encoded.size > ROW_SIZE_MAX)
        return false;
    out->table = id;
    read_values(&in, &row_tables[id], out->values, row_column_count(&row_tables[id]));
    return reader_finished(&in);
}

size_t row_range_size(const struct row_range *range)
{
    const struct row_table *table = &row_tables[range->table];

    return RANGE_HEADER_SIZE + values_size(table, range->first.values, range->first.count) +
           values_size(table, range->last.values, range->last.count);
}

void row_range_write(struct writer *out, const struct row_range *range)
{
    const struct row_table *table = &row_tables[range->table];

    ASSERT(range->first.count <= table->key_count && range->last.count <= table->key_count);
    write_u8(out, range->table);
    write_u8(out, (uint8_t)range->first.count);
    write_u8(out, (uint8_t)range->last.count);
    write_u8(out, range->after_first);
    write_values(out, table, range->first.values, range->first.count);
    write_values(out, table, range->last.values, range->last.count);
}

bool row_range_parse(struct bytes encoded, struct row_range *out)
{
    struct reader in = reader_of(encoded);
    uint8_t id = read_u8(&in);

    out->first.count = read_u8(&in);
    out->last.count = read_u8(&in);
    out->after_first = read_u8(&in) != 0;
    if (id >= TABLE_COUNT || MAX(out->first.count, out->last.count) > row_tables[id].key_count)
        return false;
    out->table = id;
    read_values(&in, &row_tables[id], out->first.values, out->first.count);
    read_values(&in, &row_tables[id], out->last.values, out->last.count);
    return reader_finished(&in) && encoded.size <= ROW_SIZE_MAX;
}
