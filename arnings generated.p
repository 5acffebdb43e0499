 *     nnt_data *data = nnt_data_load("concrete.csv", &(nnt_load_options){.targets = "strength"}, &err);
