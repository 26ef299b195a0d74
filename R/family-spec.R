# The families of binary and count responses. A fit's `family` is `NULL` for a
# Gaussian response, and otherwise comes from `new_family()`.

# The links of each family, of which the first is its default.
family_links <- list(
  gaussian = "identity",
  binomial = c("logit", "probit", "cloglog"),
  poisson = "log",
  negative_binomial = "log"
)

# A task's quadrature has `nAGQ^p` nodes. lme4 has the same limit on `nAGQ`.
max_quadrature_columns <- 3
max_quadrature_nodes <- 100

#' @param name,link Strings from `family_links`.
#' @param approximation String: how the core integrates over a task's effects.
#'   `"laplace"`, `"quadrature"`, or `"propagation"` for expectation
#'   propagation.
#' @param node_count Integer: the quadrature's nodes per dimension.
#' @param dispersion Number: `1 / theta` of a fitted negative binomial, else 0.
#' @noRd
new_family <- function(
  name,
  link,
  approximation,
  node_count = 1L,
  dispersion = 0
) {
  family <- as.list(environment(), sorted = TRUE)
  c(family, kind = if (name == "binomial") link else name)
}

is_binomial <- function(family) identical(family$name, "binomial")

#' The name and the link of the argument `family`
#' @param family A family object, a function that returns one, or a name.
#' @noRd
parse_family <- function(family) {
  if (is.function(family)) {
    family <- tryCatch(family(), error = function(e) family)
  }
  if (rlang::is_string(family)) {
    name <- check_choice(family, "family", names(family_links))
    return(list(name = name, link = family_links[[name]][1]))
  }
  name <- if (inherits(family, "family")) family$family
  if (!isTRUE(name %in% names(family_links))) {
    signal_error(
      "family",
      "`family` must be `gaussian()`, `binomial()`, `poisson()` or",
      "\"negative_binomial\", whose `theta` is estimated; it is",
      "{describe_value(if (is.null(name)) family else name)}."
    )
  }
  if (!isTRUE(family$link %in% family_links[[name]])) {
    signal_error(
      "family",
      "The link of the {name} `family` must be",
      "{.or {.val {family_links[[name]]}}}; it is",
      "{describe_value(family$link)}."
    )
  }
  list(name = name, link = family$link)
}

#' @param family,node_count The arguments `family` and `nAGQ` of `metaridge()`.
#' @param settings From `new_estimator_settings()`.
#' @return `NULL` for the Gaussian family.
#' @noRd
check_family <- function(family, node_count, settings) {
  parsed <- parse_family(family)
  node_count <- check_number(node_count, "nAGQ", min = 1, whole = TRUE)
  estimator <- get_estimator(settings$method)
  if (node_count > 1 && (parsed$name == "gaussian" || estimator$is_stacked)) {
    signal_error(
      "argument",
      "`nAGQ` applies only to a binary or count `family`, with",
      "`method = \"ml\"`."
    )
  }
  if (parsed$name == "gaussian") {
    return(NULL)
  }
  if (!estimator$fits_families) {
    signal_error(
      "family",
      "`method = \"{settings$method}\"` requires a Gaussian response. For the",
      "{parsed$name} family, use {.or {.val {list_methods('fits_families')}}}."
    )
  }
  if (!is.null(settings$sigma2)) {
    signal_error(
      "argument",
      "`sigma2` applies only to a Gaussian response; `family` is {parsed$name}."
    )
  }
  if (node_count > max_quadrature_nodes) {
    signal_error(
      "argument",
      "`nAGQ` must be at most {max_quadrature_nodes}; it is {node_count}."
    )
  }
  approximation <- if (estimator$is_stacked) {
    "propagation"
  } else if (node_count > 1) {
    "quadrature"
  } else {
    "laplace"
  }
  new_family(parsed$name, parsed$link, approximation, node_count)
}

#' @param input From `new_fit_input()`.
#' @param family From `check_family()`.
#' @param keep_data Flag.
#' @noRd
check_family_input <- function(input, family, keep_data) {
  if (is.null(family)) {
    return(invisible())
  }
  if (length(input$groups) > 0 && !keep_data) {
    signal_error(
      "argument",
      "`keep_data = FALSE` is not supported for the {family$name} family with",
      "several grouping factors."
    )
  }
  if (family$node_count == 1) {
    return(invisible())
  }
  if (has_shared_effects(input$layout)) {
    signal_error(
      "argument",
      "`nAGQ` above 1 requires one grouping factor, and no `s()`."
    )
  }
  column_count <- length(get_random_columns(input$layout))
  if (column_count > max_quadrature_columns) {
    signal_error(
      "argument",
      "`nAGQ` above 1 requires at most {max_quadrature_columns} varying",
      "columns; there are {column_count}. `method = \"auto\"` avoids the bias",
      "of the Laplace approximation with any number."
    )
  }
}

#' @param fit A fit in the current format.
#' @param subject String: what requires a Gaussian response.
#' @param alternative String: a sentence that says what to do instead.
#' @noRd
check_is_gaussian <- function(fit, subject, alternative) {
  if (!is.null(fit$family)) {
    signal_error(
      "family",
      "{subject} requires a Gaussian response; the fit's family is",
      "{fit$family$name}. {alternative}"
    )
  }
}

#' The family as an object of the stats package
#' @param family From `new_family()`, or `NULL`.
#' @noRd
convert_to_stats_family <- function(family) {
  if (is.null(family)) {
    return(stats::gaussian())
  }
  if (is_binomial(family)) {
    return(stats::binomial(family$link))
  }
  if (family$name == "poisson") {
    return(stats::poisson())
  }
  dispersion <- family$dispersion
  theta <- 1 / dispersion
  compute_deviances <- function(y, mu, wt) {
    2 *
      wt *
      (y * log(pmax(y, 1) / mu) - (y + theta) * log1p((y - mu) / (mu + theta)))
  }
  structure(
    c(
      list(family = family$name, link = "log", theta = theta),
      stats::make.link("log")[c("linkfun", "linkinv", "mu.eta", "valideta")],
      variance = function(mu) mu + dispersion * mu^2,
      dev.resids = compute_deviances
    ),
    class = "family"
  )
}

#' @rdname metaridge-methods
#' @export
family.metaridge <- function(object, ...) {
  check_dots_empty(...)
  convert_to_stats_family(upgrade_fit(object)$family)
}
