# Installs this checkout, and what it needs, into .rlib/. Needs no root.

project_library <- file.path(normalizePath("."), ".rlib")
dir.create(project_library, showWarnings = FALSE)
.libPaths(c(project_library, .libPaths()))
Sys.setenv(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
cores <- max(parallel::detectCores(), 1, na.rm = TRUE)
if (!nzchar(Sys.getenv("MAKEFLAGS"))) {
  Sys.setenv(MAKEFLAGS = paste0("-j", min(cores, 4)))
}
if (length(tools::makevars_user()) == 0) {
  Sys.setenv(R_MAKEVARS_USER = normalizePath("tools/Makevars"))
}
# Without this, testthat's dependency fs needs a system library.
Sys.setenv(USE_BUNDLED_LIBUV = "1")

#' Install the packages that are absent or too old
#' @param min_versions Character vector of least versions, named by package.
#' @param optional Flag: go on without those that do not install?
#' @return The names of those that are still missing.
install_missing_packages <- function(min_versions, optional = FALSE) {
  list_missing_packages <- function() {
    Filter(
      function(name) {
        !nzchar(system.file(package = name)) ||
          packageVersion(name) < min_versions[[name]]
      },
      names(min_versions)
    )
  }
  if (length(list_missing_packages()) > 0) {
    if ("@CRAN@" %in% getOption("repos", "@CRAN@")) {
      chooseCRANmirror(ind = 1)
    }
    install.packages(
      list_missing_packages(),
      project_library,
      Ncpus = min(cores, 4),
      INSTALL_opts = "--no-docs"
    )
  }
  if (length(list_missing_packages()) > 0 && !optional) {
    stop("Could not install ", toString(list_missing_packages()), call. = FALSE)
  }
  invisible(list_missing_packages())
}

install_checkout <- function() {
  install_missing_packages(c(
    Rcpp = "1.0.10",
    RcppEigen = "0.3.4",
    cli = "3.6.0",
    generics = "0.1.0",
    nlme = "3.1",
    codetools = "0.2",
    reformulas = "0.4.0",
    rlang = "1.0.0",
    utf8 = "1.1"
  ))
  sources <- tools::md5sum(c(
    "DESCRIPTION",
    "NAMESPACE",
    dir(
      c("R", "src", "man", "inst"),
      "(\\.(R|Rd|h|cpp)|Makevars|CITATION)$",
      full.names = TRUE,
      recursive = TRUE
    )
  ))
  stamp <- file.path(project_library, "metaridge", "sources.rds")
  if (file.exists(stamp) && identical(readRDS(stamp), sources)) {
    return(invisible())
  }
  library_flag <- shQuote(paste0("--library=", project_library))
  if (
    tools::Rcmd(c("INSTALL", "--preclean", "--clean", library_flag, ".")) != 0
  ) {
    stop("Could not install metaridge", call. = FALSE)
  }
  saveRDS(sources, stamp)
}

install_checkout()
