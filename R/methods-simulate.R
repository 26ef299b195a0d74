#' @rdname metaridge-methods
#' @param nsim Positive integer: the number of simulations.
#' @param seed `NULL`, or an integer for [set.seed()]. With one, the state of
#'   R's random number generator is restored afterwards.
#' @export
simulate.metaridge <- function(object, nsim = 1, seed = NULL, ...) {
  check_dots_empty(...)
  fit <- upgrade_fit(object)
  check_has_data(fit, "`simulate()`")
  nsim <- check_number(nsim, "nsim", min = 1, whole = TRUE)
  if (!exists(".Random.seed", globalenv())) {
    stats::runif(1)
  }
  seed_attribute <- get(".Random.seed", globalenv())
  if (!is.null(seed)) {
    set_local_seed(seed)
    seed_attribute <- structure(seed, kind = as.list(RNGkind()))
  }
  control <- metaridge_control()
  query <- build_training_query(fit)
  sd <- sigma(fit) / sqrt(if (is.null(query$weights)) 1 else query$weights)
  row_tasks <- get_row_tasks(query)
  responses <- lapply(seq_len(nsim), function(i) {
    effects <- draw_normal_rows(
      length(query$task_indices),
      fit$standardised_model$covariance_factor,
      control
    )
    scales <- draw_task_scales(fit$standardised_model, nrow(effects))
    mean <- compute_linear_predictor(
      draw_level_effects(fit, control),
      query,
      scales$effects * effects,
      control
    )
    if (!is.null(fit$family)) {
      return(draw_family_response(fit, mean, query$weights))
    }
    noise <- sd * scales$noise[row_tasks] * stats::rnorm(length(mean))
    unname(pad_excluded_rows(fit, mean + noise))
  })
  labelled <- label_training_rows(fit, row_tasks)
  result <- list2DF(nrow = length(labelled))
  result[paste0("sim_", seq_len(nsim))] <- responses
  row.names(result) <- names(labelled)
  structure(result, seed = seed_attribute)
}
