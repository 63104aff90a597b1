// The two-step hybrid. Parameters: alpha, eligibility, w, beta, stickiness.
// The recursion indexes scalars; utilities and likelihoods are vectorised over trials.
data {
  #include prior_data.stan
  real common_probability;
  // Each is 1 or 2. First choice k commonly leads to second state k.
  array[participant_count, trial_count] int first_choice;
  array[participant_count, trial_count] int second_state;
  array[participant_count, trial_count] int second_choice;
  array[participant_count, trial_count] real outcome;
}
transformed data {
  array[participant_count, trial_count] int first_is_one;
  array[participant_count, trial_count] int second_is_one;
  array[participant_count] vector[trial_count] previous_sign;
  for (n in 1:participant_count) {
    for (t in 1:trial_count) {
      first_is_one[n, t] = first_choice[n, t] == 1;
      second_is_one[n, t] = second_choice[n, t] == 1;
      previous_sign[n, t] = t == 1 ? 0 : 3 - 2 * first_choice[n, t - 1];
    }
  }
}
parameters {
  #include parameters.stan
}
model {
  #include priors.stan
  for (n in 1:participant_count) {
    real alpha = inv_logit(z[n, 1]);
    real eligibility = inv_logit(z[n, 2]);
    real w = inv_logit(z[n, 3]);
    real beta = upper_bound[4] * inv_logit(z[n, 4]);
    array[2] real first_value = rep_array(initial_value, 2);
    array[2] real best_value = rep_array(initial_value, 2);
    array[2, 2] real second_value = rep_array(initial_value, 2, 2);
    vector[trial_count] model_free;
    vector[trial_count] model_based;
    vector[trial_count] second_difference;
    for (t in 1:trial_count) {
      int a = first_choice[n, t];
      int s = second_state[n, t];
      int b = second_choice[n, t];
      real error = outcome[n, t] - second_value[s, b];
      model_free[t] = first_value[1] - first_value[2];
      model_based[t] = best_value[1] - best_value[2];
      second_difference[t] = second_value[s, 1] - second_value[s, 2];
      first_value[a] = fma(
        alpha, fma(eligibility, error, second_value[s, b] - first_value[a]), first_value[a]
      );
      second_value[s, b] = fma(alpha, error, second_value[s, b]);
      best_value[s] = fmax(second_value[s, 1], second_value[s, 2]);
    }
    first_is_one[n] ~ bernoulli_logit(
      beta * w * (2 * common_probability - 1) * model_based + beta * (1 - w) * model_free
      + z[n, 5] * previous_sign[n]
    );
    second_is_one[n] ~ bernoulli_logit(beta * second_difference);
  }
}
