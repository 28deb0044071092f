/* For WP: contracts that hold for every size and every number, on the real definitions. */
#include "mqtt/packet.h"
#include "net/tcp_segment.h"
#include "tests/proofs/cursors.h"

/* WP tells its provers only that a conversion keeps a value that fits. This is what clang does with the others. */
/*@ axiomatic Wrapping {
        axiom unsigned_below: \forall integer x; -0x100000000 <= x < 0 ==> (uint32_t)x == x + 0x100000000;
        axiom signed_below: \forall integer x; -0x100000000 <= x < -0x80000000 ==> (int32_t)x == x + 0x100000000;
        axiom signed_above: \forall integer x; 0x80000000 <= x < 0x100000000 ==> (int32_t)x == x - 0x100000000;
    }
*/

/* How far `to` is ahead of `from`, on a circle of 2^32. */
/*@ logic integer ahead(uint32_t from, uint32_t to) = to >= from ? to - from : to - from + 0x100000000; */

/*@ assigns \nothing;
    ensures \result <==> 0 < ahead(a, b) <= 0x80000000;
*/
static inline bool sequence_before(uint32_t a, uint32_t b);

/*@ assigns \nothing;
    ensures \result <==> 0 < ahead(b, a) <= 0x80000000;
*/
static inline bool sequence_after(uint32_t a, uint32_t b);

/*@ assigns \nothing;
    ensures \result <==> (first <= last ? first <= value <= last : value >= first || value <= last);
*/
static inline bool sequence_within(uint32_t value, uint32_t first, uint32_t last);

/*@ requires readable(bytes) && \valid_read(header);
    requires header->header_size <= header->packet_size <= bytes.size;
    assigns \nothing;
    ensures readable(\result) && \result.size == header->packet_size - header->header_size;
*/
static inline struct bytes mqtt_body(struct bytes bytes, const struct mqtt_header *header);
