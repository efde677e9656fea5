# Fit glmtrans to the rows in a folder, and write its predictions there.
suppressMessages(library(glmtrans))
folder <- commandArgs(trailingOnly = TRUE)[1]
read <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}
y <- read("y")
domain <- read("domain")
X <- matrix(read("X"), nrow = length(y), byrow = TRUE)
new <- matrix(read("new"), ncol = ncol(X), byrow = TRUE)
samples <- lapply(sort(unique(domain)), function(q) list(x = X[domain == q, ], y = y[domain == q]))

set.seed(0)
fit <- glmtrans(samples[[1]], samples[-1], nfolds = 5, detection.info = FALSE)
writeBin(as.numeric(predict(fit, new)), file.path(folder, "answer"))
