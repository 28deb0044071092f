#include "base/order.h"

/* Puts `item` into the heap whose root has been taken out. */
static void sift_down(const void **items, size_t root, size_t count, const void *item,
                      int (*compare)(const void *a, const void *b))
{
    for (size_t child = 2 * root + 1; child < count; child = 2 * root + 1) {
        if (child + 1 < count && compare(items[child], items[child + 1]) < 0)
            child++;
        if (compare(item, items[child]) >= 0)
            break;
        items[root] = items[child];
        root = child;
    }
    items[root] = item;
}

void order_sort(const void **items, size_t count, int (*compare)(const void *a, const void *b))
{
    for (size_t root = count / 2; root-- > 0;)
        sift_down(items, root, count, items[root], compare);
    while (count-- > 1) {
        const void *last = items[count];

        items[count] = items[0];
        sift_down(items, 0, count, last, compare);
    }
}
