/* Contracts for the reader, the writer and slices. A contract on a declaration binds the real definition. */
#pragma once

#include "base/reader.h"
#include "base/writer.h"

/*@ predicate readable(struct bytes b) = b.size == 0 || \valid_read(b.data + (0 .. b.size - 1));

    predicate sound_reader(struct reader *in) =
        \valid(in) && (in->left == 0 || \valid_read(in->next + (0 .. in->left - 1))) && (in->failed ==> in->left == 0);

    predicate sound_writer(struct writer *out) =
        \valid(out) && out->size <= out->capacity && \valid(out->data + (0 .. out->capacity - 1));
*/

/*@ requires readable(bytes);
    assigns \nothing;
    ensures readable(\result) && \result.data == bytes.data && \result.size == \min(count, bytes.size);
*/
static inline struct bytes bytes_first(struct bytes bytes, size_t count);

/*@ requires readable(bytes);
    assigns \nothing;
    ensures readable(\result) && \result.size == \max(bytes.size - count, 0);
    ensures \result.size > 0 ==> \result.data == bytes.data + count;
*/
static inline struct bytes bytes_after(struct bytes bytes, size_t count);

/*@ assigns \nothing;
    ensures \result.next == bytes.data && \result.left == bytes.size && !\result.failed;
*/
static inline struct reader reader_of(struct bytes bytes);

/*@ requires \valid(in);
    assigns in->left, in->failed;
    ensures in->failed && in->left == 0;
*/
static inline void reader_fail(struct reader *in);

/*@ requires sound_reader(in);
    assigns in->next, in->left, in->failed;
    ensures sound_reader(in) && readable(\result);
    ensures sticky: \old(in->failed) ==> in->failed;
    ensures fits: count <= \old(in->left) ==>
        \result.data == \old(in->next) && \result.size == count && in->failed == \old(in->failed) &&
        in->next == \old(in->next) + count && in->left == \old(in->left) - count;
    ensures too_long: count > \old(in->left) ==> \result.size == 0 && in->failed;
*/
static inline struct bytes read_bytes(struct reader *in, size_t count);

/*@ requires sound_reader(in);
    assigns in->next, in->left, in->failed;
    ensures sound_reader(in) && readable(\result);
    ensures \result.size == \old(in->left) && in->left == 0 && in->failed == \old(in->failed);
*/
static inline struct bytes read_rest(struct reader *in);

/*@ requires sound_writer(out);
    assigns out->size, out->failed;
    behavior fits:
        assumes !out->failed && count <= out->capacity - out->size;
        ensures out->size == \old(out->size) + count;
        ensures !out->failed;
        ensures \result == out->data + (out->size - count);
    behavior too_long:
        assumes out->failed || count > out->capacity - out->size;
        ensures \result == \null && out->size == \old(out->size) && out->failed;
    complete behaviors;
*/
static inline uint8_t *write_room(struct writer *out, size_t count);
