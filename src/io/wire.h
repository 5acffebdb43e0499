/* Little-endian values in a stream of bytes. One call serves both directions, so a format is described once. */
#ifndef NNTI_WIRE_H
#define NNTI_WIRE_H

#include "base/text.h"

/* Writing appends to `out`; reading, where that is NULL, takes from `at`. After an error nothing is written, and
 * whatever is read is zero. */
typedef struct nnti_wire {
    nnti_buffer *out;
    const unsigned char *at, *end;
    nnt_error *err;
} nnti_wire;

NNTI_INLINE nnti_wire nnti_wire_over(const void *bytes, size_t size, nnt_error *err) {
    const unsigned char *at = (const unsigned char *)bytes;
    const nnti_wire wire = {NULL, at, at ? at + size : at, err};
    return wire;
}

/* Fails a reader, naming `what`, unless `sound`. Returns whether all is still well. */
NNTI_FN int nnti_wire_expect(nnti_wire *wire, int sound, const char *what);

/* Each takes the value to write, and returns the value read or written. */
NNTI_FN uint64_t nnti_wire_bits(nnti_wire *wire, uint64_t value, size_t bytes);
NNTI_FN size_t nnti_wire_size(nnti_wire *wire, size_t value, size_t most, const char *what);
NNTI_FN double nnti_wire_double(nnti_wire *wire, double value);
NNTI_FN double nnti_wire_float(nnti_wire *wire, double value);

/* A count of things that follow, each of `least` bytes or more. So no file can ask for much more memory than its
 * own size. */
NNTI_FN size_t nnti_wire_count(nnti_wire *wire, size_t value, size_t least, const char *what);

/* Reading allocates the text, or fills the empty list. */
NNTI_FN void nnti_wire_text(nnti_wire *wire, const char **text);
NNTI_FN void nnti_wire_names(nnti_wire *wire, nnti_names *names);

/* These move a field through the `wire` in scope. Threads may save one model at once, so writing must not even store a
 * field's own value in it. */
#define NNTI_FIELD(field, value)                                                                                       \
    do {                                                                                                               \
        if (wire->out) (void)(value);                                                                                  \
        else (field) = (value);                                                                                        \
    } while (0)
#define NNTI_SIZE(field, most, what) NNTI_FIELD(field, nnti_wire_size(wire, field, most, what))
#define NNTI_SMALL(field, type, most, what) NNTI_FIELD(field, (type)nnti_wire_size(wire, (size_t)(field), most, what))
#define NNTI_DOUBLE(field) NNTI_FIELD(field, nnti_wire_double(wire, field))

/* CRC-32, as in zip and PNG. */
NNTI_FN uint32_t nnti_checksum(const unsigned char *bytes, size_t size);

#endif
