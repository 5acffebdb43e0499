/* Samples the start of a table, and chooses the separator that explains it best. */
#include "io/sample.h"
#include "base/number.h"

enum { NNTI_SAMPLE_BYTES = 2 * NNTI_READ_SIZE, NNTI_SAMPLE_RECORDS = 1000, NNTI_SAMPLE_LEAST = 16 };

NNTI_FN void nnti_sample_free(nnti_sample *sample) {
    nnti_free(sample->fields.items);
    nnti_free(sample->records);
    nnti_free(sample->scratch.bytes);
}

NNTI_FN void nnti_type_fields(nnti_sample *sample, const nnti_record *record, const nnti_names *markers,
                              nnt_error *err) {
    for (size_t c = 0; c < record->count; c++) {
        nnti_field *field = &sample->fields.items[record->first + c];
        nnti_slice text = nnti_cell_text(field, &sample->scratch, err);
        field->type = (int)nnti_type_of(text, nnti_may_be_spaced(field, sample->separator), markers);
    }
}

NNTI_FN void nnti_count_types(const nnti_sample *sample, size_t first, size_t column, size_t counts[NNTI_CELL_TYPES]) {
    size_t marked = 0;
    memset(counts, 0, NNTI_CELL_TYPES * sizeof(size_t));
    NNTI_EACH_RECORD (record, sample, first) {
        if (column >= record->count || record->count != sample->usual) continue;
        const nnti_field *field = nnti_sample_field(sample, record, column);
        counts[field->type]++;
        marked += !column && field->type == NNTI_CELL_WORD && nnti_has_comment_mark(field);
    }
    if (nnti_count_numbers(counts) || counts[NNTI_CELL_DATE]) counts[NNTI_CELL_WORD] -= marked; /* rows commented out */
}

NNTI_FN size_t nnti_count_numbers(const size_t counts[NNTI_CELL_TYPES]) {
    size_t numbers = 0;
    for (int type = NNTI_CELL_WHOLE; type < NNTI_CELL_TYPES; type++) numbers += counts[type];
    return numbers;
}

/* A spreadsheet may save a million empty rows. In a long run of lines without values, the latest takes the place of
 * the one before it, whose lines are counted with the one before that. */
static void nnti_fold_empty_record(nnti_sample *sample) {
    nnti_record *latest = &sample->records[--sample->count], *before = latest - 1;
    if (latest->count)
        memmove(sample->fields.items + before->first, sample->fields.items + latest->first,
                latest->count * sizeof(nnti_field));
    latest->first = before->first;
    sample->fields.count = latest->first + latest->count;
    before[-1].lines += before->lines;
    *before = *latest;
}

/* A spreadsheet's empty row, such as ",,,", must not pass for a value under another separator. */
static int nnti_is_bare_line(nnti_slice line) {
    for (size_t i = 0; i < line.length; i++)
        if (!line.text[i] || !strchr(",;|\t ", line.text[i])) return 0;
    return 1;
}

/* Splits the window into records, and returns how many of them hold anything. It stops at one that is past a limit. */
static size_t nnti_split_sample(const nnti_reading *reading, nnti_sample *sample, char separator, nnt_error *err) {
    const nnti_source *source = &reading->source;
    const char *start = nnti_source_next(source), *text = start, *end = nnti_source_end(source);
    size_t line = source->line + 1, filled = 0, empty = 0;
    sample->separator = separator;
    sample->count = sample->fields.count = 0;
    sample->excess.status = NNT_OK;
    while (text < end && filled < NNTI_SAMPLE_RECORDS) {
        if (filled >= NNTI_SAMPLE_LEAST && text - start > 2 * (ptrdiff_t)NNTI_SAMPLE_BYTES) break;
        void *records = nnti_grow(sample->records, &sample->capacity, sample->count + 1, sizeof(nnti_record), err);
        if (!records) break;
        sample->records = (nnti_record *)records;
        nnti_record *record = &sample->records[sample->count];
        text = nnti_split_record(text, end, source->ended, separator, &sample->fields, record, err);
        record->line = line;
        if (nnti_check_record(source, record, &sample->excess) || !text) break;
        line += record->lines;
        if (sample->tentative && nnti_is_bare_line(record->raw)) record->filled = 0;
        nnti_type_fields(sample, record, reading->markers, err);
        filled += record->filled > 0;
        empty = record->filled ? 0 : empty + 1;
        sample->count++;
        if (empty > NNTI_SAMPLE_LEAST) nnti_fold_empty_record(sample);
    }
    return filled;
}

/* Widens the window until it has enough rows to judge by, or as many as the limits allow. */
static void nnti_widen_sample(nnti_reading *reading, nnti_sample *sample, char separator, nnt_error *err) {
    nnti_source *source = &reading->source;
    for (size_t filled; (filled = nnti_split_sample(reading, sample, separator, err)) < NNTI_SAMPLE_LEAST;) {
        const int full = nnti_source_held(source) >= NNTI_MAX_PREAMBLE;
        if (full && !filled && !sample->excess.status)
            nnti_fail(err, NNT_ERROR_UNSUPPORTED,
                      "%s has no row within the limit of %d MiB from its start; pass over those lines with --skip",
                      source->name, NNTI_MAX_PREAMBLE >> 20);
        if (full || source->ended || sample->excess.status || err->status) return;
        nnti_source_fill(source, nnti_min(nnti_longer_window(source), NNTI_MAX_PREAMBLE), err);
    }
}

/* Records that are mostly numbers outvote the prose above and below a table. */
static size_t nnti_record_votes(const nnti_sample *sample, const nnti_record *record) {
    size_t values = 0;
    for (size_t c = 0; c < record->filled; c++) values += nnti_sample_field(sample, record, c)->type >= NNTI_CELL_DATE;
    return !record->filled ? 0 : 2 * values > record->filled ? 8 : values ? 2 : 1;
}

/* In a column that is mostly numbers with units, those are numbers. A whole line such as "5 m" may be two columns. */
static void nnti_type_amounts(nnti_sample *sample, size_t column, nnt_error *err) {
    size_t amounts = 0, cells = 0;
    for (int retype = 0; retype < 2 && (!retype || 2 * amounts > cells + (size_t)(sample->count > 2)); retype++) {
        NNTI_EACH_RECORD (record, sample, 0) {
            nnti_field *field = record->count == sample->usual ? &sample->fields.items[record->first + column] : NULL;
            nnti_amount a;
            cells += field && field->type >= NNTI_CELL_WORD && record > sample->records; /* that may be the header */
            if (!field || field->type != NNTI_CELL_WORD) continue;
            if (!nnti_split_amount(nnti_cell_text(field, &sample->scratch, err), &a) ||
                (a.look != NNTI_UNIT && a.look != NNTI_WORD))
                continue;
            const int label = a.unit[strspn(a.unit, "-_.abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")] == 0;
            amounts += sample->usual > 1 || !a.spaced || !label || (a.unit[1] && nnti_is_unit(nnti_slice_of(a.unit)));
            if (retype) field->type = (int)a.type;
        }
    }
}

/* Sets the usual length; of two that are as common, the one that ends later. */
static void nnti_find_usual_length(nnti_sample *sample, nnt_error *err) {
    size_t longest = 0;
    for (size_t r = 0; r < sample->count; r++) longest = nnti_max(longest, sample->records[r].count);
    size_t *votes = NNTI_NEW(size_t, longest + 1, err);
    sample->usual = 0;
    for (size_t r = 0; votes && r < sample->count; r++) {
        const nnti_record *record = &sample->records[r];
        votes[record->count] += nnti_record_votes(sample, record);
        if (record->filled && votes[record->count] >= votes[sample->usual]) sample->usual = record->count;
    }
    nnti_free(votes);
    for (size_t c = 0; c < sample->usual; c++) nnti_type_amounts(sample, c, err);
}

/* Whether a word is really several fields, which another separator would have split: "1.5 2.5", or "a,1". */
static int nnti_hides_fields(const nnti_field *field) {
    if (field->type != NNTI_CELL_WORD) return 0;
    size_t numbers = 0, pieces = 0;
    int punctuated = 0;
    for (const char *c = field->text, *end = c + field->length; c < end; c++) {
        const char *piece = c;
        while (c < end && !(*c && strchr(",;|\t ", *c))) c++;
        double value;
        numbers += nnti_parse_number(piece, c, '.', &value) == c;
        pieces += c > piece;
        if (c == end) break;
        punctuated |= *c != ' ';
    }
    punctuated |= !memchr(field->text, '(', field->length) != !memchr(field->text, ')', field->length);
    return (numbers && punctuated) || (numbers >= 2 && 2 * numbers > pieces);
}

/* Lines with digits say more about the separator than prose does, and lines of numbers alone say most. */
static double nnti_line_weight(nnti_slice line) {
    int digits = 0, letters = 0;
    for (size_t i = 0; i < line.length; i++) {
        int lower = line.text[i] | 0x20;
        digits |= nnti_is_digit(line.text[i]);
        letters |= lower >= 'a' && lower <= 'z' && lower != 'e';
    }
    return !digits ? 1 : letters ? 4 : 16;
}

/* The share of the records that have the usual length, those that hide fields counting for less. A single column of
 * words explains any file, so it counts for less too. Lines of a preamble hardly count at all. */
static double nnti_sample_score(const nnti_sample *sample) {
    double score = 0, total = 0;
    int preamble = 1;
    if (sample->usual < 2 && sample->separator != NNTI_ONE_COLUMN) return 0;
    NNTI_EACH_RECORD (record, sample, 0) {
        if (!record->filled) continue;
        const nnti_field *fields = nnti_sample_field(sample, record, 0);
        double weight = nnti_line_weight(record->raw), worth = record->count == sample->usual && !record->broken;
        int hides = 0, words = 1;
        if (preamble && worth > 0 && weight == 16) score /= 8, total /= 8, preamble = 0;
        for (size_t c = 0; c < record->count && worth > 0; c++) {
            hides |= !fields[c].quoted && nnti_hides_fields(&fields[c]);
            words &= fields[c].type == NNTI_CELL_WORD;
        }
        if (hides) worth *= sample->separator == NNTI_ONE_COLUMN ? 0.1 : 0.6;
        else if (words && (sample->separator == NNTI_ONE_COLUMN || sample->separator == NNTI_WHITE_SPACE)) worth *= 0.4;
        score += weight * worth;
        total += weight;
    }
    return total > 0 ? score / total : 0;
}

/* Excel's first line "sep=;". */
static char nnti_take_separator_line(nnti_source *source, nnt_error *err) {
    if (!nnti_source_fill(source, 6, err)) return 0;
    const char *text = nnti_source_next(source);
    char separator = text[4];
    if (memcmp(text, "sep=", 4) != 0 || !nnti_is_line_end(text[5]) || !separator || !strchr(",;|:\t ", separator))
        return 0;
    nnti_skip_lines(source, 1, err);
    return separator;
}

/* Whether the usual records are like 12,5: two columns, or one with a decimal comma. */
static int nnti_may_be_one_column(const nnti_sample *sample) {
    NNTI_EACH_RECORD (record, sample, 0) {
        if (record->count == 2 && !nnti_may_be_one_number(record->raw)) return 0;
    }
    return sample->separator == ',' && sample->usual == 2;
}

static char nnti_choose_separator(const nnti_reading *reading, nnti_sample *sample, nnt_error *err) {
    /* The less likely a character is within a value, the earlier it stands; a later one must do clearly better. */
    static const char candidates[] = {'\t', ';', '|', ',', NNTI_ONE_COLUMN, NNTI_WHITE_SPACE};
    const nnti_source *source = &reading->source;
    char best = NNTI_ONE_COLUMN;
    double best_score = 0;
    for (size_t i = 0; i < sizeof candidates && best_score < 0.95; i++) {
        int literal = candidates[i] != NNTI_ONE_COLUMN && candidates[i] != NNTI_WHITE_SPACE;
        if (literal && !memchr(nnti_source_next(source), candidates[i], nnti_source_held(source))) continue;
        nnti_split_sample(reading, sample, candidates[i], err);
        if (sample->excess.status && sample->count < 2) return candidates[i]; /* too wide, and not one long cell */
        nnti_find_usual_length(sample, err);
        if (reading->decimal == ',' && nnti_may_be_one_column(sample)) continue;
        double score = nnti_sample_score(sample);

        /* Where most lines are like 12,5, one like 12 is a row cut short, not proof of a decimal comma. */
        if (candidates[i] == NNTI_ONE_COLUMN && best == ',' && best_score > 0.5) continue;
        if (score <= best_score * 1.05) continue;
        best = candidates[i];
        best_score = score;
    }
    return best;
}

/* A spreadsheet that opened a table as one column saves each line in quotes, or with its own separator after it. */
static void nnti_refuse_wrapped_lines(const nnti_reading *reading, const nnti_sample *sample, nnt_error *err) {
    const nnti_record *first = NULL;
    size_t filled = 0, wrapped = 0;
    if (reading->separator || reading->as_labels || (reading->schema && nnti_needed_columns(reading->schema) == 1))
        return;
    NNTI_EACH_RECORD (record, sample, 0) {
        filled += record->filled > 0;
        if (record->filled != 1) continue;
        const nnti_field *field = nnti_sample_field(sample, record, 0);
        if ((field->quoted || record->count > 1) && nnti_hides_fields(field) && !wrapped++) first = record;
    }
    if (!first || 2 * wrapped <= filled) return;
    nnti_fail(err, NNT_ERROR_FORMAT, "%s, line %zu: all its values are in one field; remove the %s each line",
              reading->source.name, first->line,
              nnti_sample_field(sample, first, 0)->quoted ? "quotes around" : "separator at the end of");
}

/* Lists are columns where most rows have them at one length. They are not if all are like (2,5), which is one number,
 * if a few recur as labels do, or if the model is from a release that took them for text. */
static int nnti_find_shape(nnti_reading *reading, nnti_sample *sample, nnt_error *err) {
    const nnti_schema *schema = reading->schema;
    const nnti_record *last = NULL;
    nnti_names distinct = {NULL, 0, 0, NULL};
    size_t usual = 0, rows = 0, odd = 0, cells = 0;
    int sure = 0;
    NNTI_EACH_RECORD (record, sample, 0) last = record->list.length ? record : last;
    if (!last) return 1;
    NNTI_EACH_RECORD (record, sample, 0) {
        usual += record->count == sample->usual;
        if (!record->list.length) continue;
        sure |= !nnti_is_number_type((int)nnti_type_of(record->list, 1, NULL)) ||
                (sample->separator == ',' && record->list.text[record->list.length] != '"');
        nnti_names_add(&distinct, record->list.text, record->list.length, err);
        odd += record->count != last->count && (rows || record->count == sample->usual);
        rows += record->count == last->count;
    }
    for (size_t c = 0; c < last->filled && last->count >= sample->usual; c++) {
        const char part = (char)nnti_min(nnti_sample_field(sample, last, c)->item, 2);
        nnti_buffer_add(&reading->shape, &part, 1, err);
        cells += part < 2;
    }
    const int text = schema ? !schema->columns->notation.separator && schema->file_columns == cells
                            : nnti_few_recur(distinct.count, rows) || 2 * rows <= usual;
    nnti_names_free(&distinct);
    if (!sure || text || odd) reading->shape.size = 0;
    NNTI_EACH_RECORD (record, sample, 0) nnti_spread_lists(&reading->shape, &sample->fields, record, err);
    nnti_find_usual_length(sample, err);
    return reading->shape.size > 0;
}

NNTI_FN nnt_status nnti_take_sample(nnti_reading *reading, nnti_sample *sample, nnt_error *err) {
    nnti_source *source = &reading->source;
    char separator = nnti_take_separator_line(source, err);
    if (reading->separator) separator = reading->separator;
    nnti_source_fill(source, NNTI_SAMPLE_BYTES, err);
    sample->tentative = 1;
    if (!err->status && !source->ended) nnti_widen_sample(reading, sample, NNTI_ONE_COLUMN, err);
    for (; !err->status; sample->fields.lists = 0) {
        sample->tentative = 1;
        const char chosen = (char)(separator ? separator : nnti_choose_separator(reading, sample, err));
        sample->tentative = 0;
        nnti_widen_sample(reading, sample, chosen, err);
        if (sample->excess.status && !err->status) *err = sample->excess;
        nnti_find_usual_length(sample, err);
        if (!sample->fields.lists || nnti_find_shape(reading, sample, err)) break;
    }
    if (!err->status) nnti_refuse_wrapped_lines(reading, sample, err);
    return err->status;
}
