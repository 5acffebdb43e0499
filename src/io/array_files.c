/* Reads arrays of binary numbers: IDX, as MNIST comes, and NumPy's NPY. The first dimension counts the rows. */
#include "base/number.h"
#include "io/reading.h"

enum { NNTI_MOST_DIMENSIONS = 32 };

typedef struct nnti_array_file {
    const char *format;
    char type; /* 'u', 'i' or 'f', as NumPy has it */
    size_t size;
    int big_endian, fortran;
    size_t shape[NNTI_MOST_DIMENSIONS], dimensions;
} nnti_array_file;

static uint64_t nnti_unsigned_at(const char *bytes, size_t size, int big_endian) {
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++) bits = bits << 8 | (unsigned char)bytes[big_endian ? i : size - 1 - i];
    return bits;
}

static double nnti_from_half(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    if (exponent == 31) return nnti_from_bits(UINT64_C(0x7ff) << 52 | (bits & 1023));
    return (bits >> 15 ? -1 : 1) * (exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24));
}

static double nnti_array_value(const nnti_array_file *file, const char *bytes) {
    uint64_t bits = nnti_unsigned_at(bytes, file->size, file->big_endian);
    if (file->type == 'f' && file->size == 4) {
        uint32_t narrow = (uint32_t)bits;
        float x;
        memcpy(&x, &narrow, sizeof x);
        return (double)x;
    }
    if (file->type == 'f') return file->size == 8 ? nnti_from_bits(bits) : nnti_from_half(bits);
    uint64_t sign = UINT64_C(1) << (8 * file->size - 1);
    return file->type == 'i' && bits & sign ? -(double)((~bits & (sign - 1)) + 1) : (double)bits;
}

/* Where a column, counted in C's order over the trailing dimensions, lies in Fortran's order. */
static size_t nnti_fortran_column(const nnti_array_file *file, size_t column) {
    size_t place = 0;
    for (size_t d = file->dimensions - 1; d; column /= file->shape[d--])
        place = place * file->shape[d] + column % file->shape[d];
    return place;
}

static void nnti_fail_cut_array(const nnti_reading *reading, const nnti_array_file *file, size_t width,
                                nnt_error *err) {
    nnti_fail(err, NNT_ERROR_FORMAT, "%s is cut short: its %s header promises %zu rows of %zu values",
              reading->source.name, file->format, file->shape[0], width);
}

static void nnti_read_array_row(nnti_reading *reading, const nnti_array_file *file, size_t r, nnt_error *err) {
    const char *bytes = nnti_source_next(&reading->source);
    size_t width = reading->data->file_columns;
    double *row = nnti_data_add_row(reading->data, err);
    if (!row) return;
    if (!file->fortran) reading->source.at += width * file->size;
    if (file->type == 'u' && file->size == 1 && !file->fortran) {
        for (size_t c = 0; c < width; c++) row[c] = (unsigned char)bytes[c];
        return;
    }
    for (size_t c = 0; c < width; c++) {
        size_t place = file->fortran ? nnti_fortran_column(file, c) * file->shape[0] + r : c;
        row[c] = nnti_array_value(file, bytes + place * file->size);
        if (nnti_is_nan(row[c])) row[c] = nnti_nan();
        else if (!nnti_is_finite(row[c]))
            nnti_fail(err, NNT_ERROR_DATA, "%s, row %zu, column %zu is infinite; a missing value is NaN",
                      reading->source.name, r + 1, c + 1);
    }
}

static void nnti_describe_array(nnt_data *data, const nnti_array_file *file, nnt_error *err) {
    nnti_buffer shape = {NULL, 0, 0};
    for (size_t d = 0; d < file->dimensions; d++)
        nnti_buffer_print(&shape, err, "%s%zu", d ? " x " : "", file->shape[d]);
    const char *type = file->type == 'f' ? "float" : file->type == 'i' ? "int" : "uint";
    if (!err->status) nnti_set_format(data, err, "%s, %s of %s%zu", file->format, shape.bytes, type, 8 * file->size);
    nnti_free(shape.bytes);
}

/* Rows are added as their bytes arrive, so memory follows what the file holds rather than what it claims. */
static void nnti_read_array(nnti_reading *reading, const nnti_array_file *file, nnt_error *err) {
    nnti_source *source = &reading->source;
    size_t rows = file->dimensions ? file->shape[0] : 0, width = 1;
    for (size_t d = 1; d < file->dimensions; d++) width = nnti_mul(width, file->shape[d]);
    if (!rows || !width) nnti_fail_rowless(reading, "holds no rows of data", err);
    if (reading->options.skip)
        nnti_fail(err, NNT_ERROR_ARGUMENT, "--skip passes over lines of text, and %s is an %s file", source->name,
                  file->format);
    if (nnti_check_columns(reading, width, err)) return;
    size_t needed = nnti_mul(nnti_mul(width, file->size), file->fortran ? rows : 1);
    if (!nnti_source_fill(source, needed, err)) nnti_fail_cut_array(reading, file, width, err);
    nnt_data *data = nnti_reading_start(reading, width, err);
    if (!data) return;
    nnti_data_number_names(data, 0, width, "column", err);
    nnti_describe_array(data, file, err);
    if (file->dimensions > 2) reading->default_targets = 0; /* an image's last pixel is no target */
    reading->single_precision = file->type == 'f' && file->size == 4;
    nnti_reading_bind(reading, err);
    for (size_t r = 0; r < rows && !err->status; r++) {
        if (nnti_source_fill(source, needed, err)) nnti_read_array_row(reading, file, r, err);
        else nnti_fail_cut_array(reading, file, width, err);
    }
    if (nnti_source_fill(source, file->fortran ? needed + 1 : 1, err))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s goes on past the %zu rows of %zu values that its %s header promises",
                  source->name, rows, width, file->format);
}

NNTI_FN int nnti_read_idx(nnti_reading *reading, nnt_error *err) {
    static const char types[] = {'u', 'i', 0, 'i', 'i', 'f', 'f'}; /* by code, from 8 */
    static const size_t sizes[] = {1, 1, 0, 2, 4, 4, 8};
    nnti_source *source = &reading->source;
    if (!nnti_source_fill(source, 4, err)) return 0;
    const unsigned char *magic = (const unsigned char *)nnti_source_next(source);
    if (magic[0] || magic[1] || magic[2] < 8 || magic[2] > 14 || !types[magic[2] - 8] || !magic[3] ||
        magic[3] > NNTI_MOST_DIMENSIONS)
        return 0;
    nnti_array_file file = {"IDX", types[magic[2] - 8], sizes[magic[2] - 8], 1, 0, {0}, magic[3]};
    if (!nnti_source_fill(source, 4 + 4 * file.dimensions, err)) {
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is cut short within its IDX header", source->name);
        return 1;
    }
    for (size_t d = 0; d < file.dimensions; d++)
        file.shape[d] = (size_t)nnti_unsigned_at(nnti_source_next(source) + 4 + 4 * d, 4, 1);
    source->at += 4 + 4 * file.dimensions;
    nnti_read_array(reading, &file, err);
    return 1;
}

/* The value of a key in the Python dictionary that heads an NPY file; "" where it is absent. */
static const char *nnti_npy_entry(const char *header, const char *key) {
    const char *at = strstr(header, key);
    if (!at) return "";
    at += strlen(key);
    at += *at == '\'' || *at == '"';
    return at + strspn(at, " :");
}

static int nnti_parse_npy_shape(const char *c, nnti_array_file *file) {
    if (*c++ != '(') return 0;
    const char *end = c + strlen(c);
    for (c += strspn(c, " "); nnti_is_digit(*c) && file->dimensions < NNTI_MOST_DIMENSIONS; c += strspn(c, "L, "))
        c = nnti_parse_count(c, end, &file->shape[file->dimensions++]);
    return *c == ')';
}

static int nnti_parse_npy_type(const char *c, nnti_array_file *file) {
    if ((*c != '\'' && *c != '"') || strlen(c) < 5 || !strchr("<>|=", c[1]) || !strchr("buif", c[2]) ||
        !strchr(c[2] == 'f' ? "248" : "1248", c[3]) || c[4] != c[0])
        return 0;
    file->big_endian = c[1] == '>';
    file->type = (char)(c[2] == 'b' ? 'u' : c[2]);
    file->size = (size_t)(c[3] - '0');
    return 1;
}

static void nnti_parse_npy_header(const char *header, const char *name, nnti_array_file *file, nnt_error *err) {
    const char *type = nnti_npy_entry(header, "descr"), *order = nnti_npy_entry(header, "fortran_order");
    file->fortran = strncmp(order, "True", 4) == 0;
    if (!*type || (!file->fortran && strncmp(order, "False", 5) != 0) ||
        !nnti_parse_npy_shape(nnti_npy_entry(header, "shape"), file))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s has a damaged NPY header", name);
    else if (!nnti_parse_npy_type(type, file))
        nnti_fail(
            err, NNT_ERROR_UNSUPPORTED,
            "%s holds NumPy values that are not plain real numbers; save array.astype(float), or write text as CSV",
            name);
}

NNTI_FN int nnti_read_npy(nnti_reading *reading, nnt_error *err) {
    nnti_source *source = &reading->source;
    if (!nnti_source_fill(source, 6, err) || memcmp(nnti_source_next(source), "\x93NUMPY", 6) != 0) return 0;
    size_t start = 12, length = 0;
    if (nnti_source_fill(source, start, err)) {
        int version = (unsigned char)nnti_source_next(source)[6];
        if (version < 1 || version > 3)
            nnti_fail(err, NNT_ERROR_UNSUPPORTED, "%s is of NPY version %d; versions 1 to 3 can be read", source->name,
                      version);
        if (version == 1) start = 10;
        length = (size_t)nnti_unsigned_at(nnti_source_next(source) + 8, start - 8, 0);
    }
    if (length > NNTI_MAX_NPY_HEADER && !nnti_source_is_short(source, length))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s has a damaged NPY header: %zu bytes are past the limit of %d",
                  source->name, length, NNTI_MAX_NPY_HEADER);
    if (!nnti_source_fill(source, nnti_add(start, length), err))
        nnti_fail(err, NNT_ERROR_FORMAT, "%s is cut short within its NPY header", source->name);
    char *header = err->status ? NULL : nnti_copy_text(nnti_source_next(source) + start, length, err);
    if (!header) return 1;
    nnti_array_file file = {"NPY", 'u', 1, 0, 0, {0}, 0};
    nnti_parse_npy_header(header, source->name, &file, err);
    nnti_free(header);
    source->at += start + length;
    if (!err->status) nnti_read_array(reading, &file, err);
    return 1;
}
