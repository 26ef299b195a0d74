cluster <- start_test_cluster()

test_that("wide tasks agree on shards, where they are in column space", {
  design <- draw_wide_design(3, 16, 40, 2:14, "||", "(1 | item)")
  expect_sharded_fit(design$formula, design$data, cluster, method = "reml")
})

test_that("curves are those of the whole data, with scales per task", {
  data <- simulate_panel_data(40, 15)
  data$b <- round(data$b + data$task %% 3, 1)
  data$y <- (data$y + sin(3 * data$b)) * exp(rnorm(40, sd = 0.7))[data$task]
  data$w <- rpois(600, 3)
  fits <- expect_sharded_fit(y ~ a + s(b) | task, data, cluster, weights = w)
  expect_length(fits$sharded$task_scales, 2)
  expect_sharded_fit(y ~ s(a) + s(b) + (1 | task), data, cluster, method = "ml")
})

test_that("random nested and crossed designs give the fit in memory", {
  for (seed in 1:6) {
    design <- draw_factor_design(seed)
    suppressWarnings(expect_sharded_fit(
      design$formula,
      design$data,
      cluster,
      method = c("auto", "reml", "ml")[seed %% 3 + 1],
      files = write_interleaved_files(design$data, design$data$a)
    ))
  }
})

test_that("a fit with several factors adapts as one without its rows does", {
  data <- make_ratings()
  is_new <- data$user > "u037"
  formula <- y ~ x + (1 | film) + (x | user)
  shards <- shard_tasks(data[!is_new, ], cluster, formula = formula)
  fit <- metaridge(shards, weights = w)
  expected <- metaridge(
    formula,
    data[!is_new, ],
    weights = w,
    keep_data = FALSE
  )
  new <- data[is_new, ]
  predict_interval <- function(fit) {
    predict(fit, new[-(1:9), ], context = new[1:9, ], interval = "confidence")
  }
  for (actual in list(fit, update(fit, keep_data = FALSE))) {
    expect_equal(
      suppressMessages(predict_interval(actual)),
      suppressMessages(predict_interval(expected)),
      tolerance = 1e-6
    )
  }
  expect_metaridge_error(
    predict(fit, data[!is_new, ], interval = "confidence"),
    "no_data",
    "on the workers"
  )
  expect_metaridge_error(
    metaridge(shards, control = metaridge_control(max_shared_columns = 5)),
    "limit"
  )
})

test_that("a fixed factor with many levels is sparse unless it is aliased", {
  data <- simulate_panel_data(30, 40)
  data$store <- sprintf("s%03d", sample(rep_len(1:300, 1200)))
  formula <- y ~ a + store + (1 | task)
  fits <- expect_sharded_fit(formula, data, cluster)
  expect_named(fits$sharded$design_spec$sparse_factors, "store")
  data$a <- as.double(data$store == "s007")
  fit <- suppressMessages(
    metaridge(shard_tasks(data, cluster, formula = formula), method = "reml")
  )
  expect_null(fit$design_spec$sparse_factors)
  expect_length(fit$aliased_columns, 1)
})

test_that("every family gives the fit in memory with factors and curves", {
  for (kind in names(test_families)) {
    data <- make_family_data(kind, sd = c(1, 0.3, 0.3))
    methods <- c("auto", "ml")
    formulas <- list(
      y ~ x + z + offset(shift) + (x | task) + (1 | item),
      y ~ x + s(z, k = 4) + (1 | task)
    )
    if (kind %in% c("probit", "poisson")) {
      methods <- rev(methods)
    }
    fits <- lapply(1:2, function(k) {
      suppressWarnings(
        expect_sharded_fit(
          formulas[[k]],
          data,
          cluster,
          method = methods[k],
          family = test_families[[kind]],
          weights = trials
        ),
        classes = "metaridge_warning_overdispersion"
      )
    })
    expect_metaridge_error(
      predict(fits[[1]]$sharded, data, type = "response"),
      "no_data",
      "several grouping factors"
    )
    expect_same_response(fits[[2]], data)
  }
})

parallel::stopCluster(cluster)
