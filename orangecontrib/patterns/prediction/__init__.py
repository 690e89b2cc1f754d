"""Item recommendation, imputation of missing cells and explanation of anomalies."""
