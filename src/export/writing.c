/* Writes an export's text: templates and the facts about a model that they depend on, lists, and the user's names. */
#include "export/writing.h"

NNTI_FN double nnti_shares_of_output(const nnt_model *model, size_t output) {
    double sum = 0;
    for (const nnti_member *member = model->members; member < model->members + model->info.nets; member++)
        if (output >= member->first_output && output - member->first_output < nnti_net_output(&member->net)->view.units)
            sum += member->share;
    return sum;
}

NNTI_FN int nnti_uses_activation(const nnt_model *model, nnt_activation f) {
    for (const nnti_member *m = model->members; m < model->members + model->info.nets; m++)
        for (const nnti_op *op = m->net.ops + 1; op < m->net.ops + m->net.op_count; op++)
            if ((op->kind == NNTI_OP_DENSE ? op->activation : op->function) == f) return 1;
    return 0;
}

NNTI_FN int nnti_uses_op(const nnt_model *model, nnti_op_kind kind) {
    for (const nnti_member *m = model->members; m < model->members + model->info.nets; m++)
        for (size_t o = 1; o < m->net.op_count; o++)
            if (m->net.ops[o].kind == kind) return 1;
    return 0;
}

NNTI_FN int nnti_uses_transform(const nnt_model *model, nnt_transform transform) {
    for (size_t u = 0; u < model->encoding.input_units + model->encoding.output_units; u++)
        if (model->encoding.units[u].transform == transform) return 1;
    return 0;
}

static int nnti_condition_holds(const nnti_export *e, char letter) {
    const nnt_model_info *info = &e->model->info;
    size_t categories = 0;
    switch (letter) {
    case 'a': return info->dated;
    case 'b': return e->model->encoding.bounded;
    case 'u': return e->model->encoding.feature_count != 0;
    case 's':
        for (size_t m = 0; m < info->nets; m++)
            if (e->model->members[m].share != 1) return 1;
        return 0;
    case 'p': return e->model->encoding.embedded || e->model->encoding.bins;
    case 'c': return info->classes != 0;
    case 'd': return info->longest_delay != 0;
    case 'e': return info->encoded_inputs || info->feedback;
    case 'f': return e->floats;
    case 'g': return e->model->encoding.embedded != 0;
    case 'h': return e->static_inline;
    case 'i': return info->encoded_inputs != 0;
    case 'j': return nnti_is_plant(info);
    case 'y': return !info->longest_delay || nnti_is_plant(info);
    case 'm': return info->feedback;
    case 'n': return info->classes || e->model->transformed || e->model->encoding.bounded;
    case 'l': return e->level > 0;
    case 'o': return e->deviation;

    case 'r': return e->model->uncertainty && e->model->uncertainty->order;
    case 't': return e->model->transformed;
    case 'w':
        for (int kind = NNTI_OP_ACTIVATE; kind < NNTI_OP_KINDS; kind++)
            if (nnti_uses_op(e->model, (nnti_op_kind)kind)) return 1;
        return 0;
    case 'x': return nnti_uses_activation(e->model, NNT_ACTIVATION_SOFTMAX);
    default:
        for (size_t i = 0; i < info->inputs; i++) categories += nnt_model_input(e->model, i)->category_count;
        return categories != 0;
    }
}

NNTI_FN void nnti_write_template(nnti_export *e, const char *text) {
    while (*text) {
        const size_t letters = strspn(text, "abcdefghijklmnoprstuwxyABCDEFGHIJKLMNOPRSTUWX"),
                     conditions = text[letters] == '|' ? letters : 0;
        const char *end = strchr(text, '\n') ? strchr(text, '\n') + 1 : text + strlen(text);
        int wanted = 1;
        for (size_t i = 0; i < conditions; i++)
            wanted &= nnti_condition_holds(e, (char)(text[i] | ' ')) == (text[i] >= 'a');
        for (text += conditions + !!conditions; wanted && text < end; text++) {
            const char *word = *text == '@'   ? e->name
                               : *text == '$' ? (e->floats ? "float" : "double")
                               : *text == '~' ? (e->floats ? "f" : "")
                                              : NULL;
            nnti_buffer_add(&e->out, word ? word : text, word ? strlen(word) : 1, e->err);
        }
        text = end;
    }
}

NNTI_FN void nnti_write(nnti_export *e, const char *format, ...) {
    char text[1024];
    va_list args;
    va_start(args, format);
    nnti_vformat(text, sizeof text, NNTI_NONE, format, args);
    va_end(args);
    nnti_write_template(e, text);
}

static int nnti_line_is_full(const nnti_export *e) {
    enum { FULL = 92 };
    return e->out.size >= FULL && !memchr(e->out.bytes + e->out.size - FULL, '\n', FULL);
}

NNTI_FN void nnti_write_comma(nnti_export *e, size_t index, const char *indent) {
    if (index && nnti_line_is_full(e)) nnti_write(e, ",\n%s", indent);
    else if (index) nnti_write_template(e, ", ");
}

/* Control characters, line breaks and changes of direction can disguise the code around them. */
static int nnti_is_visible(unsigned long code) {
    return code >= 0xa0 && code != 0x61c && (code < 0x200b || code > 0x200f) && (code < 0x2028 || code > 0x202e) &&
           (code < 0x2060 || code > 0x206f) && code != 0xfeff;
}

/* A C string holds only ASCII, so that it has the same bytes under any compiler's character set. In C two question
 * marks could start a trigraph, and a star beside a slash could open or close a comment. JSON must be Unicode, so there
 * a stray byte is taken for Latin-1. */
NNTI_FN void nnti_write_quoted(nnti_export *e, const char *text, nnti_quoting where) {
    const unsigned char *start = (const unsigned char *)text, *c = start, *end = start + strlen(text);
    const int json = where == NNTI_IN_JSON;
    nnti_write_template(e, "\"");
    for (; *c && (where != NNTI_IN_COMMENT || c - start < 60); c++) {
        unsigned long code = 0;
        const size_t length = where == NNTI_IN_STRING ? 0 : nnti_wide_character(c, end, &code);
        const int before = c > start ? c[-1] : 0;
        if (where == NNTI_IN_STRING && c - start > 20 && nnti_line_is_full(e)) nnti_write_template(e, "\"\n        \"");
        if (length && (json || nnti_is_visible(code))) {
            nnti_buffer_add(&e->out, c, length, e->err);
            c += length - 1;
        } else if (*c == '"' || *c == '\\' || (!json && *c == '?' && before == '?')) {
            nnti_write(e, "\\%c", *c);
        } else if (*c >= ' ' && *c < 0x7f && (json || *c != '/' || (before != '*' && c[1] != '*'))) {
            nnti_buffer_add(&e->out, c, 1, e->err);
        } else if (json) {
            nnti_write(e, "\\u00%c%c", "0123456789abcdef"[*c >> 4], "0123456789abcdef"[*c & 15]);
        } else {
            nnti_write(e, "\\%d%d%d", *c >> 6, *c >> 3 & 7, *c & 7);
        }
    }
    nnti_write_template(e, *c ? "\"..." : "\"");
}

/* A byte that is not UTF-8 goes by its number, which HTML takes for Windows-1252. */
NNTI_FN void nnti_write_html(nnti_export *e, const char *text) {
    const unsigned char *c = (const unsigned char *)text, *end = c + strlen(text);
    for (size_t length; c < end; c += nnti_max(length, 1)) {
        unsigned long code;
        length = *c < 0x80 ? 1 : nnti_wide_character(c, end, &code);
        if (!length || strchr("&<>\"'", *c)) nnti_write(e, "&#%d;", *c);
        else if (*c < ' ' && *c != '\n') nnti_write(e, "&#%d;", 0x2400 + *c); /* the control's picture */
        else nnti_buffer_add(&e->out, c, length, e->err);
    }
}
