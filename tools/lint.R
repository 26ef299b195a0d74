# lintr on all R code. It needs the package installed, to know its functions.
invisible(loadNamespace("lintr"))
invisible(loadNamespace("knitr"))
.libPaths(c(".rlib", .libPaths()))
files <- dir(
  c("R", "tests", "tools", "bench", "vignettes"),
  "\\.(R|Rmd)$",
  full.names = TRUE,
  recursive = TRUE
)
files <- setdiff(files, "R/RcppExports.R")
found <- unlist(
  lapply(files, function(file) {
    lints <- lintr::lint(file)
    # Outside the package, functions come from files that lintr does not follow.
    if (startsWith(file, "R/")) {
      lints
    } else {
      Filter(function(x) x$linter != "object_usage_linter", lints)
    }
  }),
  recursive = FALSE
)
for (lint in found) {
  print(lint)
}
quit(status = as.integer(length(found) > 0))
