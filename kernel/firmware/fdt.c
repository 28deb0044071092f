#include "kernel/firmware/fdt.h"

#define FDT_MAGIC   0xd00dfeed
#define FDT_VERSION 17
#define CELL_SIZE   sizeof(uint32_t)
#define CELLS_MAX   4
#define DEPTH_MAX   16

enum token {
    TOKEN_BEGIN_NODE = 1,
    TOKEN_END_NODE = 2,
    TOKEN_PROPERTY = 3,
    TOKEN_NOTHING = 4,
    TOKEN_END = 9,
};

size_t fdt_size(struct bytes header)
{
    struct reader in = reader_of(header);
    uint32_t magic = read_be32(&in);
    uint32_t size = read_be32(&in);

    return magic == FDT_MAGIC && size >= FDT_HEADER_SIZE && size <= FDT_SIZE_MAX ? size : 0;
}

bool fdt_open(struct fdt *tree, struct bytes whole)
{
    struct reader in = reader_of(whole);
    uint32_t version;
    uint32_t oldest_version;

    read_skip(&in, 2 * CELL_SIZE); /* what fdt_size reads */
    tree->structure = bytes_after(whole, read_be32(&in));
    tree->strings = bytes_after(whole, read_be32(&in));
    tree->reservations = bytes_after(whole, read_be32(&in));
    version = read_be32(&in);
    oldest_version = read_be32(&in);
    read_skip(&in, CELL_SIZE); /* the boot CPU */
    tree->strings = bytes_first(tree->strings, read_be32(&in));
    tree->structure = bytes_first(tree->structure, read_be32(&in));
    return !in.failed && fdt_size(whole) == whole.size && version >= FDT_VERSION && oldest_version <= FDT_VERSION;
}

static struct bytes first_string(struct bytes strings)
{
    return bytes_split(&strings, '\0');
}

static struct bytes read_padded(struct reader *in, size_t size)
{
    struct bytes value = read_bytes(in, size);

    read_skip(in, -size % CELL_SIZE);
    return value;
}

/* Reads the next property, if a property is next. */
static bool read_property(struct reader *in, uint32_t *name_offset, struct bytes *value)
{
    struct reader ahead = *in;
    uint32_t token;
    uint32_t size;

    do {
        token = read_be32(&ahead);
    } while (token == TOKEN_NOTHING);
    if (token != TOKEN_PROPERTY)
        return false;

    *in = ahead;
    size = read_be32(in);
    *name_offset = read_be32(in);
    *value = read_padded(in, size);
    return !in->failed;
}

static void read_node(struct reader *in, struct fdt_node *node)
{
    uint32_t name_offset;
    struct bytes value;

    node->name = first_string(BYTES(in->next, in->left));
    read_padded(in, node->name.size + 1);
    node->properties = BYTES(in->next, in->left);
    while (read_property(in, &name_offset, &value))
        continue;
    node->properties.size -= in->left;
}

bool fdt_walk(const struct fdt *tree, void (*visit)(const struct fdt_node *node, void *context), void *context)
{
    struct reader in = reader_of(tree->structure);
    struct fdt_node path[DEPTH_MAX];
    unsigned depth = 0;

    for (;;) {
        uint32_t token = read_be32(&in);

        if (token == TOKEN_BEGIN_NODE && depth < DEPTH_MAX) {
            path[depth] = (struct fdt_node){.tree = tree, .parent = depth > 0 ? &path[depth - 1] : NULL};
            read_node(&in, &path[depth]);
            if (in.failed)
                return false;
            visit(&path[depth++], context);
        } else if (token == TOKEN_END_NODE && depth > 0) {
            depth--;
        } else if (token != TOKEN_NOTHING) {
            return token == TOKEN_END && depth == 0;
        }
    }
}

struct bytes fdt_property(const struct fdt_node *node, const char *name)
{
    struct bytes terminated = BYTES(name, strlen(name) + 1);
    struct reader in = reader_of(node->properties);
    uint32_t name_offset;
    struct bytes value;

    while (read_property(&in, &name_offset, &value)) {
        if (bytes_start_with(bytes_after(node->tree->strings, name_offset), terminated))
            return value;
    }
    return NO_BYTES;
}

uint32_t fdt_u32(const struct fdt_node *node, const char *name, uint32_t fallback)
{
    struct reader in = reader_of(fdt_property(node, name));
    uint32_t value = read_be32(&in);

    return in.failed ? fallback : value;
}

bool fdt_lists(const struct fdt_node *node, const char *name, const char *string)
{
    struct bytes rest = fdt_property(node, name);

    while (rest.size > 0) {
        if (bytes_equal(bytes_split(&rest, '\0'), bytes_from_string(string)))
            return true;
    }
    return false;
}

uint64_t fdt_read_cells(struct reader *in, uint32_t count)
{
    uint64_t value = 0;

    if (count > CELLS_MAX) {
        reader_fail(in);
        return 0;
    }
    while (count-- > 0)
        value = value << 32 | read_be32(in);
    return value;
}

/* An address of no cells is refused, so that every loop over a list of them makes progress. */
uint64_t fdt_read_address(struct reader *in, const struct fdt_node *bus)
{
    uint32_t count = fdt_u32(bus, "#address-cells", 2);

    if (count == 0)
        reader_fail(in);
    return fdt_read_cells(in, count);
}

uint64_t fdt_read_size(struct reader *in, const struct fdt_node *bus)
{
    return fdt_read_cells(in, fdt_u32(bus, "#size-cells", 1));
}

uint64_t fdt_translate(const struct fdt_node *bus, uint64_t address)
{
    struct reader in = reader_of(fdt_property(bus, "ranges"));

    if (!bus->parent)
        return address;
    if (in.left == 0)
        return fdt_translate(bus->parent, address);
    while (in.left > 0) {
        uint64_t inside = fdt_read_address(&in, bus);
        uint64_t outside = fdt_read_address(&in, bus->parent);
        uint64_t size = fdt_read_size(&in, bus);

        if (!in.failed && address >= inside && address - inside < size)
            return fdt_translate(bus->parent, outside + (address - inside));
    }
    return PHYSICAL_LIMIT;
}

struct range fdt_register(const struct fdt_node *node, unsigned index)
{
    struct reader in = reader_of(fdt_property(node, "reg"));
    struct range range;
    uint64_t address;
    uint64_t size;

    do {
        address = fdt_read_address(&in, node->parent);
        size = fdt_read_size(&in, node->parent);
    } while (index-- > 0 && !in.failed);

    range = range_of(fdt_translate(node->parent, address), size);
    return in.failed || range_size(range) == 0 ? (struct range){0} : range;
}
