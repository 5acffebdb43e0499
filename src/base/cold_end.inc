/* Gives the user's code back the settings that cold_begin.inc or warm_begin.inc found. */
#ifdef NNTI_COLD_END
NNTI_COLD_END
#undef NNTI_COLD_END
#endif
