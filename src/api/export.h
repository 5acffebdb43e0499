/* ---- Export ---- */

typedef enum nnt_format {
    NNT_FORMAT_AUTO,  /* by the path's extension: .c, .h, .onnx, .json or .nnt */
    NNT_FORMAT_C,     /* C99 source that predicts, and needs only math.h */
    NNT_FORMAT_ONNX,  /* one graph, from raw inputs to raw outputs */
    NNT_FORMAT_JSON,  /* the weights, scaling and columns, with the formula that uses them */
    NNT_FORMAT_BYTES, /* the model file as a C array, for nnt_model_load_memory */
    NNT_FORMAT_NNT    /* the model file */
} nnt_format;

typedef struct nnt_export_options {
    nnt_format format;
    const char *name;  /* made into an identifier, which starts each name in C; default: the file's, or "model" */
    int floats;        /* 1: C or ONNX that uses no doubles */
    int static_inline; /* 1: all is private to the file that includes it; the default for a path that ends in .h */
    double level;      /* above 0: C or ONNX also gives each row's interval at this level */
    int deviation;     /* 1: it also gives each row's deviation */
} nnt_export_options;

#ifndef NNTRAIN_NO_EXPORT
/* A failed export leaves an existing file as it was. */
#ifndef NNTRAIN_NO_STDIO
NNT_API nnt_status nnt_model_export(const nnt_model *model, const char *path, const nnt_export_options *options,
                                    nnt_error *err);
#endif

/* Returns the file's size, or 0 on failure. With a NULL buffer it only measures. No NUL follows text. */
NNT_API size_t nnt_model_export_memory(const nnt_model *model, void *buffer, size_t capacity,
                                       const nnt_export_options *options, nnt_error *err);

/* Likewise, as JSON: a model's summary with its report, and one of its scores. They have the keys of `nntrain --json`.
 */
NNT_API size_t nnt_summary_json(const nnt_model *model, void *buffer, size_t capacity, nnt_error *err);
NNT_API size_t nnt_score_json(const nnt_model *model, const nnt_score *score, void *buffer, size_t capacity,
                              nnt_error *err);
#endif
