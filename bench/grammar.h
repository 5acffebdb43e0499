/* Sentences of 24 words in the style of Elman's grammar: verbs agree with their subjects across relative clauses, which
 * nest twice at most. A sentence can be made in only one way, so the choices' probabilities give the entropy. */
#ifndef GRAMMAR_H
#define GRAMMAR_H

#include "bench.h"

#include <math.h>

/* Nouns and verbs come in the singular and then the plural. Of six verbs, two need an object and two may have one. */
enum { NOUNS = 0, NAMES = 8, VERBS = 10, WHO = 22, STOP = 23, LONGEST_SENTENCE = 64 };

typedef struct story {
    double *words;
    size_t count;
    double surprise; /* minus the log of its probability */
} story;

static inline int pick(story *s, int count) {
    s->surprise += log(count);
    return (int)((draw() + 1) / 2 * count);
}

static inline int happens(story *s, double chance) {
    const int yes = (draw() + 1) / 2 < chance;
    s->surprise -= log(yes ? chance : 1 - chance);
    return yes;
}

static inline void say(story *s, int word) { s->words[s->count++] = word; }

static inline int noun_phrase(story *s, int depth);

static inline void verb_phrase(story *s, int plural, int depth) {
    const int verb = pick(s, 6);
    say(s, VERBS + 6 * plural + verb);
    if (verb < 2 || (verb < 4 && happens(s, 0.5))) noun_phrase(s, depth);
}

/* Returns whether it is plural. */
static inline int noun_phrase(story *s, int depth) {
    const int noun = pick(s, 10), plural = noun >= 4 && noun < NAMES;
    say(s, NOUNS + noun);
    if (noun >= NAMES || depth == 2 || !happens(s, 0.25)) return plural;
    say(s, WHO);
    if (happens(s, 0.5)) {
        verb_phrase(s, plural, depth + 1);
    } else {
        const int subject = noun_phrase(s, depth + 1);
        say(s, VERBS + 6 * subject + pick(s, 4));
    }
    return plural;
}

/* Writes the entropy for each word. */
static inline nnt_data *tell_story(size_t words, double *entropy) {
    story s = {allocate(words + LONGEST_SENTENCE, sizeof(double)), 0, 0};
    nnt_error err = {0};
    while (s.count < words) {
        verb_phrase(&s, noun_phrase(&s, 0), 0);
        say(&s, STOP);
    }
    nnt_data *data = nnt_data_create(s.count, NULL, 0, s.words, 1, NULL, NNT_TASK_CLASSIFY, &err);
    must(&err);
    *entropy = s.surprise / (double)s.count;
    free(s.words);
    return data;
}

#endif
