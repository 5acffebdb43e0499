/* What the lines of names*.inc mean. Each stops the build where a declaration is no longer as it was. */
#ifndef COMPAT_DECLARED_H
#define COMPAT_DECLARED_H

#ifdef __GNUC__
#pragma GCC diagnostic error "-Wincompatible-pointer-types"
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression, misc-redundant-expression): these take types */
#define HOLDS(name, condition) typedef char holds_##name[(condition) ? 1 : -1]
#define TYPE(name) typedef name *pointer_to_##name
#define VALUE(name, number) HOLDS(value_of_##name, (name) == (number))

/* A struct may gain members, but those that it had keep their order, on which a list of initialisers depends. */
#define MEMBER(record, name, before, type, size)                                                                       \
    int takes_##record##_##name(type(*) size);                                                                         \
    HOLDS(record##_has_##name,                                                                                         \
          sizeof takes_##record##_##name(&((record *)0)->name) && offsetof(record, name) >= offsetof(record, before))

#define FUNCTION(name, result, parameters)                                                                             \
    int takes_##name(result(*) parameters);                                                                            \
    HOLDS(name##_is_the_same, sizeof takes_##name(name))
#define CALLBACK_TYPE(name, result, parameters)                                                                        \
    int takes_##name(result(*) parameters);                                                                            \
    HOLDS(name##_is_the_same, sizeof takes_##name((name)0))
/* NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression, misc-redundant-expression) */

#endif
