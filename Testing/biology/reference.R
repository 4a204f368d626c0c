# Makes reference.json from seeded synthetic data: Rscript Testing/biology/reference.R
suppressMessages({library(limma); library(DESeq2); library(GSVA); library(jsonlite)})
set.seed(1)
n <- 30
high <- rep(0:1, each = n / 2)
idh <- rbinom(n, 1, 0.7 - 0.4 * high)
grade <- 3 + rbinom(n, 1, 0.3 + 0.4 * high)
designs <- list(plain = ~ high, adjusted = ~ idh + factor(grade) + high)

levels <- matrix(rnorm(40 * n), 40) * exp(rnorm(40, 0, 0.4)) + outer(rnorm(40, 0, 0.6), high)
levels <- round(levels, 3)
levels[sample(length(levels), 60)] <- NA
levels[1, idh == 1] <- NA  # One covariate is constant for this feature.
limma <- lapply(designs, function(design) {
  fit <- suppressWarnings(eBayes(lmFit(levels, model.matrix(design))))
  topTable(fit, "high", Inf, sort.by = "none", confint = TRUE)[c("logFC", "CI.L", "t", "P.Value", "adj.P.Val")]
})

genes <- 120
base <- exp(runif(genes, 2, 8))
means <- base * 2^outer(rnorm(genes) * rbinom(genes, 1, 0.3) * 2, high) * rep(exp(rnorm(n, 0, 0.3)), each = genes)
counts <- matrix(rnbinom(genes * n, mu = means, size = 1 / (0.1 + 3 / base)), genes)
dimnames(counts) <- list(paste0("G", 1:genes), paste0("P", 1:n))
deseq <- lapply(designs, function(design) {
  fit <- suppressMessages(DESeq(DESeqDataSetFromMatrix(counts, data.frame(high, idh, grade), design)))
  found <- as.data.frame(results(fit, name = "high", alpha = 0.05))
  c(as.list(found[c("log2FoldChange", "stat", "padj")]), list(sizes = unname(sizeFactors(fit))))
})

# The addition breaks ties, which GSVA settles by the order of the rows.
logs <- log2(counts + 1) + (1:genes) * 1e-6
sets <- list(a = paste0("G", 1:15), b = paste0("G", seq(2, 120, 5)), c = paste0("G", 100:111))
ssgsea <- suppressWarnings(gsva(logs, sets, method = "ssgsea", verbose = FALSE))
gsva <- gsva(logs, sets, kcdf = "Gaussian", verbose = FALSE)

tied <- round(levels[2:9, ])
events <- (levels[2:9, ] > 0) * 1
strata <- interaction(idh, grade)
tests <- list(
  wilcoxon = apply(tied, 1, function(x) wilcox.test(x ~ high, exact = FALSE)$p.value),
  fisher = apply(events, 1, function(x) fisher.test(x, high)$p.value),
  stratified = apply(events, 1, function(x) mantelhaen.test(table(x, high, strata), exact = TRUE)$p.value),
  pearson = apply(logs[1:8, ], 1, function(x) with(cor.test(x, logs[9, ]), c(estimate, p.value, conf.int))),
  partial = apply(logs[1:8, ], 1, function(x) coef(summary(lm(x ~ logs[9, ] + idh + grade)))[2, 4])
)

versions <- sapply(c("limma", "DESeq2", "GSVA"), function(name) as.character(packageVersion(name)), simplify = FALSE)
content <- mget(c("versions", "high", "idh", "grade", "levels", "limma", "counts", "deseq", "sets", "ssgsea", "gsva", "tests"))
write_json(content, "Testing/biology/reference.json", digits = I(9), dataframe = "columns", na = "null", auto_unbox = TRUE)
