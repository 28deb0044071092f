/* A circular, doubly linked list whose links live inside its members. A zeroed link is in no list. */
#pragma once

#include "base/base.h"

struct link {
    struct link *next;
    struct link *previous;
};

struct list {
    struct link ends;
};

#define LIST_FOR_EACH(cursor, list) \
    for (struct link *cursor = (list)->ends.next; (cursor) != &(list)->ends; (cursor) = (cursor)->next)

/* The body may remove `cursor`, and no other link. */
#define LIST_FOR_EACH_SAFE(cursor, list)                                                                      \
    for (struct link *cursor = (list)->ends.next, *cursor##_next = (cursor)->next; (cursor) != &(list)->ends; \
         (cursor) = cursor##_next, cursor##_next = (cursor)->next)

static inline void list_init(struct list *list)
{
    list->ends.next = &list->ends;
    list->ends.previous = &list->ends;
}

static inline bool list_is_empty(const struct list *list)
{
    return list->ends.next == &list->ends;
}

static inline bool link_is_listed(const struct link *link)
{
    return link->next != NULL;
}

static inline void link_insert_before(struct link *position, struct link *link)
{
    link->next = position;
    link->previous = position->previous;
    link->previous->next = link;
    position->previous = link;
}

/* Does nothing to a link that is in no list. */
static inline void link_remove(struct link *link)
{
    if (!link_is_listed(link))
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct link){0};
}

static inline void list_append(struct list *list, struct link *link)
{
    link_insert_before(&list->ends, link);
}

static inline void list_prepend(struct list *list, struct link *link)
{
    link_insert_before(list->ends.next, link);
}

/* These return NULL at the end. */
static inline struct link *list_next(const struct list *list, const struct link *link)
{
    return link->next == &list->ends ? NULL : link->next;
}

static inline struct link *list_first(const struct list *list)
{
    return list_next(list, &list->ends);
}

static inline struct link *list_take_first(struct list *list)
{
    struct link *first = list_first(list);

    if (first) {
        list->ends.next = first->next;
        first->next->previous = &list->ends;
        *first = (struct link){0};
    }
    return first;
}
