group_mean ~ normal(prior_mean, prior_sd);
group_sd ~ normal(0, between_participant_scale);
matrix[participant_count, parameter_count] z;
for (k in 1:parameter_count) {
  real center = centering[k] * group_mean[k];
  real scale = group_sd[k] ^ centering[k];
  offsets[:, k] ~ normal(center, scale);
  z[:, k] = group_mean[k] + group_sd[k] / scale * (offsets[:, k] - center);
}
