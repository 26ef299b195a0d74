# fit_lmer(), the tests of terms and the bootstrap, beside lme4 and lmerTest.
stopifnot(has_peer("lme4"), has_peer("lmerTest"), has_peer("emmeans"))
suppress_conditions <- function(code) suppressMessages(suppressWarnings(code))
plain <- lme4::lmerControl(calc.derivs = FALSE)

cases <- c(
  list(
    list(
      "sleepstudy",
      Reaction ~ Days + (Days | Subject),
      lme4::sleepstudy,
      31
    ),
    list("Dyestuff", Yield ~ (1 | Batch), lme4::Dyestuff, 31),
    list(
      "Penicillin",
      diameter ~ (1 | plate) + (1 | sample),
      lme4::Penicillin,
      31
    )
  ),
  lapply(c(5, 10, 20), function(p) {
    data <- simulate_panel_data(p, 300, 30)
    formula <- make_mixed_formula(formula(metaridge(
      y ~ . | task,
      data,
      "reml"
    )))
    list(paste("p =", p), formula, data, if (p == 5) 3 else 1)
  })
)
report_cases("fit_lmer() and lmer(), in seconds", cases, function(case) {
  own_time <- measure_seconds(
    own <- suppress_conditions(fit_lmer(case[[2]], case[[3]])),
    max(case[[4]], 3)
  )
  peer_time <- measure_seconds(
    peer <- suppress_conditions(lme4::lmer(
      case[[2]],
      case[[3]],
      control = plain
    )),
    case[[4]]
  )
  data.frame(
    model = case[[1]],
    fit_lmer = own_time,
    lmer = peer_time,
    speedup = peer_time / own_time,
    criterion_excess = lme4::REMLcrit(own) - lme4::REMLcrit(peer)
  )
})

# The formula, the data, and the factor whose marginal means are compared.
oats <- transform(nlme::Oats, nitro = factor(nitro))
cases <- list(
  cake = list(
    angle ~ recipe * temp + (1 | recipe:replicate),
    lme4::cake,
    "recipe"
  ),
  Oats = list(
    yield ~ Variety * nitro + (1 | Block / Variety),
    oats[-(1:5), ],
    "nitro"
  ),
  Machines = list(
    score ~ Machine + (1 | Worker / Machine),
    nlme::Machines[-(2:4), ],
    "Machine"
  ),
  Orthodont = list(
    distance ~ age * Sex + (age | Subject),
    nlme::Orthodont,
    "Sex"
  ),
  ergoStool = list(effort ~ Type + (1 | Subject), nlme::ergoStool, "Type"),
  ChickWeight = list(
    weight ~ Time * Diet + (Time | Chick),
    ChickWeight,
    "Diet"
  ),
  MathAchieve = list(
    MathAch ~ SES + Minority * Sex + (SES | School),
    nlme::MathAchieve,
    "Sex"
  ),
  ham = list(
    Informed.liking ~ Product *
      Information +
      (1 | Consumer) +
      (1 | Product:Consumer),
    lmerTest::ham,
    "Product"
  ),
  carrots = list(
    Preference ~ sens2 * Homesize + (sens2 | Consumer) + (1 | Product),
    lmerTest::carrots,
    "Homesize"
  ),
  TVbo = list(
    Colourbalance ~ TVset *
      Picture +
      (1 | Assessor) +
      (1 | Assessor:TVset) +
      (1 | Assessor:Picture),
    lmerTest::TVbo,
    "TVset"
  )
)
report_cases(
  "The largest difference from lmerTest and emmeans, %",
  names(cases),
  function(name) {
    case <- cases[[name]]
    data <- as.data.frame(case[[2]])
    summarise_fit <- function(fit) {
      tests <- rbind(anova(fit, type = 2), anova(fit, type = 3))
      means <- as.data.frame(emmeans::emmeans(
        fit,
        case[[3]],
        lmer.df = "satterthwaite",
        lmerTest.limit = Inf
      ))
      c(tests[c("DenDF", "F value")], means[c("emmean", "SE", "df")])
    }
    own <- suppress_conditions(summarise_fit(metaridge(
      case[[1]],
      data,
      "reml"
    )))
    peer <- suppress_conditions(summarise_fit(do.call(
      lmerTest::lmer,
      list(case[[1]], data)
    )))
    data.frame(name, Map(function(a, b) 100 * max(abs(a / b - 1)), own, peer))
  }
)

cases <- expand.grid(
  method = c("reml", "auto"),
  slope_sd = 0:1,
  stringsAsFactors = FALSE
)
report_cases(
  "Rejections by 5% tests of a true null with 10 tasks, %",
  seq_len(nrow(cases)),
  function(i) {
    data <- expand.grid(visit = gl(3, 1), replicate = 1:3, task = 1:10)
    data$arm <- factor(data$task %% 2)
    slope_sd <- cases$slope_sd[i]
    formula <- make_mixed_formula(
      y ~ arm * visit + x | task,
      varying = if (slope_sd > 0) quote(x) else 1
    )
    is_rejected <- replicate(2000, {
      draw_tasks <- function() rnorm(10)[data$task]
      data$x <- rnorm(90)
      data$y <- draw_tasks() + slope_sd * draw_tasks() * data$x + rnorm(90)
      table <- anova(metaridge(
        formula,
        data[-sample(90, 10), ],
        cases$method[i]
      ))
      setNames(table[["Pr(>F)"]] < 0.05, row.names(table))
    })
    cbind(cases[i, ], t(100 * rowMeans(is_rejected)))
  }
)

data <- simulate_panel_data(3, 50000, 20)
data$arm <- factor(data$task %% 3)
data$visit <- gl(4, 1, nrow(data))
report_cases(
  "The cost at a million rows, in fits",
  c("reml", "auto"),
  function(method) {
    formula <- y ~ arm * visit + V1 + V2 + (V1 + V2 | task)
    fit_time <- measure_seconds(fit <- metaridge(formula, data, method), 5)
    data.frame(
      method,
      fit_seconds = fit_time,
      summary = measure_seconds(summary(fit), 5) / fit_time,
      anova = measure_seconds(anova(fit), 5) / fit_time,
      emmeans = measure_seconds(
        summary(emmeans::emmeans(fit, ~ arm * visit)),
        5
      ) /
        fit_time
    )
  }
)

report_cases("A bootstrap refit of sleepstudy, in ms", 1, function(case) {
  formula <- Reaction ~ Days + (Days | Subject)
  own <- metaridge(formula, lme4::sleepstudy, "reml")
  peer <- lme4::lmer(formula, lme4::sleepstudy)
  own_time <- measure_seconds(confint(own, method = "boot", nsim = 1000), 3) /
    1000
  peer_time <- measure_seconds(
    suppress_conditions(lme4::bootMer(peer, fixef, 50)),
    3
  ) /
    50
  data.frame(
    metaridge = 1000 * own_time,
    bootMer = 1000 * peer_time,
    speedup = peer_time / own_time
  )
})
