/* Values to and from little-endian bytes. */
#include "io/wire.h"

NNTI_FN int nnti_wire_expect(nnti_wire *wire, int sound, const char *what) {
    if (!sound && !wire->out) nnti_fail(wire->err, NNT_ERROR_FORMAT, "it has a wrong %s", what);
    return !wire->err->status;
}

NNTI_FN uint64_t nnti_wire_bits(nnti_wire *wire, uint64_t value, size_t bytes) {
    if (wire->out) {
        unsigned char little[8];
        for (size_t i = 0; i < bytes; i++) little[i] = (unsigned char)(value >> 8 * i);
        nnti_buffer_add(wire->out, little, bytes, wire->err);
        return value;
    }
    if (!nnti_wire_expect(wire, (size_t)(wire->end - wire->at) >= bytes, "section length")) return 0;
    value = 0;
    for (size_t i = 0; i < bytes; i++) value |= (uint64_t)*wire->at++ << 8 * i;
    return value;
}

NNTI_FN size_t nnti_wire_size(nnti_wire *wire, size_t value, size_t most, const char *what) {
    const uint64_t bits = nnti_wire_bits(wire, value, 8);
    if (bits > most && !wire->out)
        nnti_fail(wire->err, NNT_ERROR_FORMAT, "it has a wrong %s: %llu is past the limit of %zu", what,
                  (unsigned long long)bits, most);
    return !wire->err->status || wire->out ? (size_t)bits : 0;
}

NNTI_FN size_t nnti_wire_count(nnti_wire *wire, size_t value, size_t least, const char *what) {
    const size_t count = nnti_wire_size(wire, value, NNTI_NONE, what);
    if (wire->out) return count;
    return nnti_wire_expect(wire, count <= (size_t)(wire->end - wire->at) / nnti_max(least, 1), what) ? count : 0;
}

/* Every NaN is written alike, since processors differ in the one that they make. */
NNTI_FN double nnti_wire_double(nnti_wire *wire, double value) {
    return nnti_from_bits(nnti_wire_bits(wire, nnti_bits(nnti_is_nan(value) ? nnti_nan() : value), 8));
}

NNTI_FN double nnti_wire_float(nnti_wire *wire, double value) {
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    bits = (uint32_t)nnti_wire_bits(wire, bits, 4);
    memcpy(&narrow, &bits, sizeof bits);
    return (double)narrow;
}

/* Returns the text's bytes where they lie, or NULL. */
static const char *nnti_wire_bytes(nnti_wire *wire, const char *text, size_t *length) {
    *length = nnti_wire_count(wire, wire->out ? strlen(text) : 0, 1, "length of text");
    if (wire->out) nnti_buffer_add(wire->out, text, *length, wire->err);
    if (wire->out || !nnti_wire_expect(wire, !memchr(wire->at, 0, *length), "character in a name")) return NULL;
    wire->at += *length;
    return (const char *)wire->at - *length;
}

NNTI_FN void nnti_wire_text(nnti_wire *wire, const char **text) {
    size_t length;
    const char *bytes = nnti_wire_bytes(wire, *text, &length);
    if (bytes) *text = nnti_copy_text(bytes, length, wire->err);
}

NNTI_FN void nnti_wire_names(nnti_wire *wire, nnti_names *names) {
    const size_t count = nnti_wire_count(wire, names->count, 8, "number of names");
    for (size_t i = 0, length; i < count && !wire->err->status; i++) {
        const char *bytes = nnti_wire_bytes(wire, wire->out ? names->items[i] : "", &length);
        if (bytes) nnti_wire_expect(wire, nnti_names_add(names, bytes, length, wire->err) == i, "list of names");
    }
}

NNTI_FN uint32_t nnti_checksum(const unsigned char *bytes, size_t size) {
    uint32_t table[256], sum = UINT32_MAX;
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1 ? UINT32_C(0xedb88320) : 0);
    }
    for (size_t i = 0; i < size; i++) sum = sum >> 8 ^ table[(sum ^ bytes[i]) & 0xff];
    return ~sum;
}
