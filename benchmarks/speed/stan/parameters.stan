vector[parameter_count] group_mean;
vector<lower=0>[parameter_count] group_sd;
matrix[participant_count, parameter_count] offsets;
