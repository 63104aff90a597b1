// The delta rule on two arms, vectorised over participants. Parameters: alpha, beta, bias.
data {
  #include prior_data.stan
  array[trial_count, participant_count] int<lower=0, upper=1> chose_first;
  array[trial_count] vector[participant_count] outcome;
}
transformed data {
  array[trial_count] vector[participant_count] first_mask;
  array[trial_count] vector[participant_count] second_mask;
  for (t in 1:trial_count) {
    first_mask[t] = to_vector(chose_first[t]);
    second_mask[t] = 1 - first_mask[t];
  }
}
parameters {
  #include parameters.stan
}
model {
  #include priors.stan
  vector[participant_count] alpha = inv_logit(z[:, 1]);
  vector[participant_count] beta = upper_bound[2] * inv_logit(z[:, 2]);
  vector[participant_count] bias = z[:, 3];
  vector[participant_count] first_value = rep_vector(initial_value, participant_count);
  vector[participant_count] second_value = rep_vector(initial_value, participant_count);
  for (t in 1:trial_count) {
    chose_first[t] ~ bernoulli_logit(beta .* (first_value - second_value) + bias);
    first_value = first_value + alpha .* (first_mask[t] .* (outcome[t] - first_value));
    second_value = second_value + alpha .* (second_mask[t] .* (outcome[t] - second_value));
  }
}
