int<lower=1> participant_count;
int<lower=1> trial_count;
int<lower=1> parameter_count;
vector[parameter_count] lower_bound;
vector[parameter_count] upper_bound;
vector[parameter_count] prior_mean;
vector[parameter_count] prior_sd;
vector[parameter_count] between_participant_scale;
// 0 is the non-centred parameterization and 1 the centred one (Gorinova et al. 2020).
vector<lower=0, upper=1>[parameter_count] centering;
real initial_value;
