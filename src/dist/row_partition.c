/* Which of a net's rows this rank reads. The split, the shuffles and the streams are those of one process that holds
 * all the rows, so the number of ranks changes only the order of the sums. */
#include "base/pool.h"
#include "dist/dist.h"

/* Places `first` to `end` of a span. */
static nnti_span nnti_span_part(nnti_span span, size_t first, size_t end) {
    if (first == end) return nnti_span_of(0, 0);
    const nnti_span part = {nnti_span_at(span, first), span.gap_begin, span.gap_end, nnti_span_at(span, end - 1) + 1};
    return part.begin < part.gap_begin && part.gap_end < part.end ? part : nnti_span_of(part.begin, part.end);
}

static size_t nnti_rank_start(const nnt_group *group, int rank, size_t count) {
    return nnti_share(count, 1, (size_t)rank, (size_t)group->size);
}

/* A record stays in one piece, so time steps are cut at the nearest start of one. */
static size_t nnti_rank_cut(const nnt_group *group, int rank, const nnti_samples *samples, nnti_span span) {
    const size_t count = nnti_span_count(span), even = nnti_rank_start(group, rank, count);
    if (!samples->ages || even == count) return even;
    const size_t age = samples->ages[span.begin + even];
    size_t next = even;
    while (next < count && samples->ages[span.begin + next]) next++;
    return age <= next - even ? even - age : next;
}

NNTI_FN nnti_span nnti_own_span(const nnt_group *group, const nnti_samples *samples, nnti_span span) {
    if (samples->bindings[0].data->group) return nnti_span_part(span, 0, nnti_span_count(span));
    return nnti_span_part(span, nnti_rank_cut(group, group->rank, samples, span),
                          nnti_rank_cut(group, group->rank + 1, samples, span));
}

NNTI_FN nnti_rows nnti_own_batch(const nnti_learner *learner, size_t first, size_t count) {
    const nnt_group *group = learner->group;
    nnti_rows rows = {learner->order, nnti_span_of(0, 0)};
    if (!learner->places) {
        rows.span = nnti_span_of(first + nnti_rank_start(group, group->rank, count),
                                 first + nnti_rank_start(group, group->rank + 1, count));
        return rows;
    }
    size_t own = 0;
    for (size_t i = first; i < first + count; i++)
        own += (learner->picked[own] = learner->places[learner->order[i]]) != NNTI_NONE;
    rows.list = learner->picked;
    rows.span = nnti_span_of(0, own);
    return rows;
}

/* With shards a row is read where it lies. Otherwise each rank has some of the streams. */
NNTI_FN nnti_rows nnti_own_streams(const nnti_learner *learner, size_t offset) {
    const nnt_group *group = learner->group;
    const size_t count = nnti_span_count(learner->train), streams = (size_t)learner->options->streams;
    const size_t length = nnti_ceil_div(count, streams), first = length * nnti_rank_start(group, group->rank, streams),
                 end = length * nnti_rank_start(group, group->rank + 1, streams);
    for (size_t i = 0, place = offset; i < count; i++, place = place + 1 < count ? place + 1 : 0) {
        const size_t sample = learner->order ? learner->order[place] : nnti_span_at(learner->train, place);
        learner->picked[place] = learner->places ? learner->places[sample] : i >= first && i < end ? sample : NNTI_NONE;
    }
    const nnti_rows rows = {learner->picked, nnti_span_of(0, count)};
    return rows;
}
