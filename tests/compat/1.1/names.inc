/* What nntrain.h declares beyond release 1.0. */
/* clang-format off */
VALUE(NNT_ROLE_GROUP, 5);
MEMBER(nnt_load_options, group, allow_empty, const char *, );
MEMBER(nnt_load_options, not_missing, group, const char *, );
MEMBER(nnt_load_options, all_rows, not_missing, int, );
FUNCTION(nnt_data_set_groups, nnt_status, (nnt_data *data, const double *groups, size_t count, nnt_error *err));
FUNCTION(nnt_data_sort, nnt_data *, (const nnt_data *data, nnt_error *err));
MEMBER(nnt_target_score, last_value_rmse, baseline_mae, double, );
MEMBER(nnt_target_score, last_season_rmse, last_value_rmse, double, );
MEMBER(nnt_score, seen, unknown, size_t, );
MEMBER(nnt_report, warnings, restores, const char *, );
MEMBER(nnt_model_info, time_step, calibration_rows, double, );
MEMBER(nnt_model_info, time_column, time_step, const char *, );
MEMBER(nnt_model_info, season, time_column, size_t, );
FUNCTION(nnt_trainer_cross_validate, nnt_folds *, (nnt_trainer *trainer, const nnt_data *data, const nnt_net_options *net, const nnt_train_options *train, size_t folds, nnt_error *err));
