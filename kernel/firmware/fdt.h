/* The flattened device tree's format (Devicetree Specification 0.4, chapter 5), apart from its meaning. */
#pragma once

#include "base/reader.h"
#include "kernel/firmware/ranges.h"

#define FDT_HEADER_SIZE 40
#define FDT_SIZE_MAX    (2 * MIB)

struct fdt {
    struct bytes reservations;
    struct bytes structure;
    struct bytes strings;
};

/* Valid during its visit only. */
struct fdt_node {
    const struct fdt *tree;
    const struct fdt_node *parent; /* NULL for the root */
    struct bytes name;
    struct bytes properties;
};

/* The size of the whole tree, or 0 if this is not the header of one. */
size_t fdt_size(struct bytes header);

MUST_USE bool fdt_open(struct fdt *tree, struct bytes whole);

/* Visits parents before their children. False if the tree is malformed, or too deep. */
MUST_USE bool fdt_walk(const struct fdt *tree, void (*visit)(const struct fdt_node *node, void *context),
                       void *context);

/* Empty if there is no such property. */
struct bytes fdt_property(const struct fdt_node *node, const char *name);
uint32_t fdt_u32(const struct fdt_node *node, const char *name, uint32_t fallback);

/* Whether a property that is a list of strings holds this one. */
bool fdt_lists(const struct fdt_node *node, const char *name, const char *string);

/* A number of up to 4 cells, of which the last two count. */
uint64_t fdt_read_cells(struct reader *in, uint32_t count);

/* These read a number as wide as the children of `bus` write it. */
uint64_t fdt_read_address(struct reader *in, const struct fdt_node *bus);
uint64_t fdt_read_size(struct reader *in, const struct fdt_node *bus);

/* Where the CPU sees an address that a child of `bus` gives. PHYSICAL_LIMIT if it does not. */
uint64_t fdt_translate(const struct fdt_node *bus, uint64_t address);

/* Entry `index` of "reg", as the CPU sees it; all zeros if there is none. `node` is not the root. */
struct range fdt_register(const struct fdt_node *node, unsigned index);
