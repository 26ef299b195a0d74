# The methods that emmeans needs; see its vignette "xtending".

#' @exportS3Method emmeans::recover_data
recover_data.metaridge <- function(object, data = NULL, params = NULL, ...) {
  fit <- upgrade_fit(object)
  # emmeans shows a string as the reason, and hides an error's message.
  tryCatch(
    recover_reference_data(fit, data, params),
    metaridge_error = conditionMessage
  )
}

#' @param fit A fit in the current format.
#' @param data `NULL`, or the user's data frame.
#' @param params Character vector: variables of the formula that are constants.
#' @noRd
recover_reference_data <- function(fit, data, params) {
  check_has_formula(fit)
  check_has_data(fit, "emmeans")
  check_linear_mean(fit, "emmeans")
  if (!has_mean_inference(fit)) {
    signal_outdated_fit("emmeans")
  }
  if (!is.null(fit$design_spec$sparse_factors)) {
    signal_error(
      "formula",
      "emmeans does not support a fixed factor of {min_sparse_levels} levels",
      "or more. Use `anova()`, marginaleffects or `fit_lmer()`."
    )
  }
  terms <- terms(fit)
  columns <- fit$design_spec$required_columns$predictors
  arguments <- list(
    call("metaridge", stats::formula(terms)),
    stats::delete.response(terms),
    na.action = NULL,
    params = c(params, setdiff(all.vars(terms[[3]]), columns))
  )
  describe_data <- function(...) {
    do.call(emmeans::recover_data, c(arguments, list(...)), quote = TRUE)
  }
  if (!is.null(data)) {
    result <- describe_data(data = data)
  } else {
    data <- recover_training_columns(fit, "predictors", "emmeans")
    if (
      !is.null(stats::model.offset(fit$frame)) ||
        length(attr(terms, "term.labels")) == 0
    ) {
      result <- describe_data(data = data, frame = fit$frame)
    } else {
      # The rows are complete, so emmeans need not search and copy them all.
      result <- describe_data(data = data[1, , drop = FALSE])
      extras <- attributes(result)
      extras$row.names <- .set_row_names(nrow(data))
      result <- `attributes<-`(.subset(data, names(result)), extras)
    }
  }
  # The grid lacks the columns that only random effects read.
  attr(result, "misc") <- list(first_row = data[1, columns, drop = FALSE])
  result
}

#' @exportS3Method emmeans::emm_basis
emm_basis.metaridge <- function(object, trms, xlev, grid, misc, vcov., ...) {
  fit <- upgrade_fit(object)
  check_emmeans_options(list(...))
  absent <- setdiff(names(misc$first_row), names(grid))
  grid[absent] <- misc$first_row[rep(1, nrow(grid)), absent, drop = FALSE]
  # emmeans reduces dates and times to plain numbers.
  for (name in names(misc$first_row)) {
    template <- misc$first_row[[name]]
    if (
      get_type_code(template) %in% time_type_codes && !is.object(grid[[name]])
    ) {
      attributes(grid[[name]]) <- attributes(unname(template))
    }
  }
  frame <- build_new_frame(fit$design_spec, grid, "at", "predictors")
  is_aliased <- fit$fixed_columns %in% fit$aliased_columns
  null_basis <- matrix(NA)
  if (any(is_aliased)) {
    null_basis <- qr.Q(qr(build_null_basis(fit, "emmeans")))
  }
  get_df <- function(k, dfargs) dfargs$compute_df(k)
  attr(get_df, "mesg") <- if (has_gaussian_response(fit)) "satterthwaite"
  list(
    X = build_dense_design(fit, frame)[, fit$fixed_columns, drop = FALSE],
    bhat = replace(unname(fixef(fit)), is_aliased, NA),
    nbasis = null_basis,
    V = if (missing(vcov.)) {
      vcov(fit, complete = FALSE)
    } else {
      emmeans::.my.vcov(fit, vcov.)
    },
    dffun = get_df,
    dfargs = list(compute_df = cache_contrast_df(fit)),
    misc = if (has_gaussian_response(fit)) {
      list()
    } else {
      emmeans::.std.link.labels(family(fit), list())
    }
  )
}

#' Reject the options that emmeans has for lme4's degrees of freedom
#' @param options Named list: the other arguments of `emmeans()`.
#' @noRd
check_emmeans_options <- function(options) {
  for (name in intersect(c("mode", "lmer.df"), names(options))) {
    check_choice(options[[name]], name, "satterthwaite")
  }
}

#' A function from one contrast to its degrees of freedom
#'
#' emmeans asks for one contrast at a time, and each request is a pass over the
#' rows. So a pass also covers the other contrasts of the grid that emmeans is
#' summarising, if that is on the call stack. Results do not depend on it.
#'
#' @inheritParams recover_reference_data
#' @noRd
cache_contrast_df <- function(fit) {
  is_kept <- !fit$fixed_columns %in% fit$aliased_columns
  cache <- NULL
  function(contrast) {
    find_contrast <- function() {
      if (!is.null(cache$df)) which(colSums(cache$contrasts != contrast) == 0)
    }
    if (length(find_contrast()) == 0) {
      contrasts <- rbind(replace(double(length(is_kept)), is_kept, contrast))
      grid <- dynGet("object", NULL)
      if (inherits(grid, "emmGrid") && ncol(grid@linfct) == length(is_kept)) {
        contrasts <- stats::na.omit(rbind(contrasts, grid@linfct))
      }
      cache <<- list(
        df = infer_fixed_contrasts(fit, contrasts)$df,
        contrasts = t(contrasts[, is_kept, drop = FALSE])
      )
    }
    cache$df[find_contrast()[1]]
  }
}
