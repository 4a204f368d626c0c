# Writes regression_input.csv and regression_values.json beside this script: Rscript Testing/stats/regression_reference.R
suppressPackageStartupMessages({ library(survival); library(glmnet); library(jsonlite) })
folder <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
out <- list(versions = sapply(c("survival", "glmnet"), function(name) as.character(packageVersion(name))))

# Made-up patients with correlated features. glmnet breaks ties by Breslow's method, so `days` has none.
set.seed(11)
n <- 90
p <- 30
x <- round(scale(matrix(rnorm(n * p), n) + 0.7 * rnorm(n)), 2)
colnames(x) <- paste0("f", 1:p)
d <- data.frame(age = round(rnorm(n, 55, 12)), resection = sample(c("GTR", "STR", "biopsy"), n, TRUE, c(5, 3, 2)))
log_hazard <- drop(x[, 1:3] %*% c(0.8, -0.6, 0.4)) + 0.03 * (d$age - 55) + 0.5 * (d$resection == "biopsy")
death <- rweibull(n, 1.2, 600 * exp(-log_hazard))
follow <- runif(n, 100, 2500)
d$days <- round(pmin(death, follow), 4)
d$months <- ceiling(d$days / 60)
d$dead <- as.integer(death <= follow)
d$risk <- round(drop(x[, 1:2] %*% c(0.8, -0.6)) + rnorm(n, 0, 0.4), 2)
d$marker <- rbinom(n, 1, plogis(log_hazard))
d$fold <- rep(1:5, length.out = n)
stopifnot(!anyDuplicated(d$days))
write.csv(cbind(d, x), file.path(folder, "regression_input.csv"), row.names = FALSE, quote = FALSE)

y <- Surv(d$days, d$dead)
for (alpha in c(1, 0.5)) {
  strongest <- glmnet(x, y, family = "cox", alpha = alpha, standardize = FALSE)$lambda[1]
  lambda <- strongest * 0.01^(0:39 / 39)
  tuned <- cv.glmnet(x, y, family = "cox", alpha = alpha, standardize = FALSE, lambda = lambda, foldid = d$fold,
                     thresh = 1e-14, maxit = 1e7)
  out$glmnet[[as.character(alpha)]] <- list(
    strongest = strongest, best = which.min(tuned$cvm) - 1,
    coefficients = t(as.matrix(tuned$glmnet.fit$beta[, c(6, 16, 26)]))
  )
}

# The times in `months` have many ties.
d$resection <- relevel(factor(d$resection), "GTR")
d$score <- d$risk / sd(d$risk)
clinical <- coxph(Surv(months, dead) ~ I(age / 10) + resection, d)
both <- coxph(Surv(months, dead) ~ score + I(age / 10) + resection, d)
alone <- coxph(Surv(months, dead) ~ score, d)
ratios <- function(fit, rows) unname(exp(cbind(coef(fit), confint.default(fit)))[rows, , drop = FALSE])
named <- c("score", "I(age/10)", "resectionSTR", "resectionbiopsy")
out$cox <- list(
  multivariable = ratios(both, named), univariable = ratios(alone, "score"),
  p_value = summary(both)$coefficients[1:2, 5], zph = cox.zph(both)$table[, "p"],
  c_index = coef(concordance(clinical, alone, both)), likelihood_ratio = anova(clinical, both)[2, 4]
)
clinical <- glm(marker ~ I(age / 10) + resection, binomial, d, epsilon = 1e-14)
both <- glm(marker ~ score + I(age / 10) + resection, binomial, d, epsilon = 1e-14)
out$logistic <- list(
  multivariable = ratios(both, named), auc = coef(concordance(clinical, both)),
  likelihood_ratio = anova(clinical, both, test = "LRT")[2, 5]
)

write_json(out, file.path(folder, "regression_values.json"), digits = I(9), auto_unbox = TRUE)
