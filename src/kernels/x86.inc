/* The operations whose intrinsics differ between AVX2 and AVX-512 only in width. */
#define NNTI_LOAD(p) NNTI_OP(loadu)(p)
#define NNTI_STORE(p, a) NNTI_OP(storeu)(p, a)
#define NNTI_SET(x) NNTI_OP(set1)((NNTI_T)(x))
#define NNTI_ADD(a, b) NNTI_OP(add)(a, b)
#define NNTI_SUB(a, b) NNTI_OP(sub)(a, b)
#define NNTI_MUL(a, b) NNTI_OP(mul)(a, b)
#define NNTI_DIV(a, b) NNTI_OP(div)(a, b)
#define NNTI_FMA(a, b, c) NNTI_OP(fmadd)(a, b, c)
