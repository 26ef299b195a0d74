# Installs the package, and predicts pupils' scores in schools it has not seen.
source("tools/setup.R")
library(metaridge)

pupils <- as.data.frame(nlme::MathAchieve)
set.seed(1)
pupils <- pupils[sample(nrow(pupils)), ]
new <- pupils$School %in% sample(levels(pupils$School), 48)
early <- ave(pupils$SES, pupils$School, FUN = seq_along) <= 10
train <- pupils[!new, ]
context <- pupils[new & early, ]
test <- pupils[new & !early, ]

fit <- metaridge(MathAch ~ SES + Minority + Sex | School, train)
print(summary(fit))

pooled <- lm(MathAch ~ SES + Minority + Sex, train)
# Each school alone, around its own mean. It gets its best penalty in hindsight.
predict_ridge <- function(penalty) {
  build_design <- function(rows) model.matrix(~ SES + Minority + Sex, rows)
  own <- sapply(split(context, context$School, drop = TRUE), function(rows) {
    x <- build_design(rows)
    solve(
      crossprod(x) + diag(c(0, rep(penalty, 3))),
      crossprod(x, rows$MathAch)
    )
  })
  rowSums(build_design(test) * t(own)[as.character(test$School), ])
}
compute_error <- function(predicted) mean((test$MathAch - predicted)^2)

cat("\nMean squared error in 48 new schools, after seeing 10 pupils of each:\n")
cat(
  sprintf(
    "  %-21s %.2f\n",
    c("metaridge", "pooled least squares", "per-school ridge"),
    c(
      compute_error(predict(fit, test, context = context)),
      compute_error(predict(pooled, test)),
      min(sapply(2^(-2:10), function(penalty) {
        compute_error(predict_ridge(penalty))
      }))
    )
  ),
  sep = ""
)
