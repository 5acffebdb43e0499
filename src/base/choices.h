/* The names of the public enums' values, as options, reports and messages spell them. */
#ifndef NNTI_CHOICES_H
#define NNTI_CHOICES_H

#include "base/base.h"

/* Each list is in its enum's order. */
#define NNTI_TASKS "auto|regress|classify"
#define NNTI_NET_TYPES "auto|mlp|cascade|tdnn|elman|jordan|narx|gru|state-space|structural|dynamic"
#define NNTI_ACTIVATIONS                                                                                               \
    "auto|linear|tanh|logistic|bipolar|relu|leaky-relu|softplus|softmax|threshold|stepwise|gaussian|elliot|clipped|"   \
    "sine|silu"
#define NNTI_LAYER_TYPES "dense|embedding|gru|state|difference"
#define NNTI_INITS "auto|nguyen-widrow|glorot|he|fan-in|uniform"
#define NNTI_ALGORITHMS "auto|batch|sgd|rprop|adam|lm|ekf"
#define NNTI_LOSSES "auto|squared|huber|cross-entropy|quantile"
#define NNTI_SCHEDULES "auto|constant|cosine|exponential"
#define NNTI_SCALES "auto|standard|range|none"
#define NNTI_TRANSFORMS "auto|none|log|sqrt"
#define NNTI_EFFORTS "auto|quick|normal|best"
#define NNTI_CLASS_WEIGHTS "auto|none|balanced"
#define NNTI_SPLITS "auto|random|last|rotate"
#define NNTI_KEEPS "auto|best|last"
#define NNTI_SPREADS "auto|rows|nets"
#define NNTI_ISAS "auto|portable|avx2|avx512|neon"
#define NNTI_STOPS "running|epochs|goal|validation|time|callback|diverged|gradient|damping"

#define NNTI_LAST_ACTIVATION NNT_ACTIVATION_SILU
#define NNTI_LAST_TRANSFORM NNT_TRANSFORM_SQRT
#define NNTI_LAST_LAYER_TYPE NNT_LAYER_DIFFERENCE

typedef struct nnti_word {
    char text[16];
} nnti_word;

/* The name at `index` of such a list; empty where there is none. */
NNTI_INLINE nnti_word nnti_choice(const char *list, int index) {
    nnti_word word = {{0}};
    for (size_t length = 0; *list && index >= 0; list++) {
        if (*list == '|') index--;
        else if (index == 0 && length + 1 < sizeof word.text) word.text[length++] = *list;
    }
    return word;
}

#endif
