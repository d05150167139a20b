domain: shop
descriptors:
  - key: user
    rate_limit: {name: per_user, unit: MINUTE, requests_per_unit: 2}
  - key: user
    value: staff
    rate_limit: {unlimited: true, replaces: [{name: per_site}]}
  - key: site
    rate_limit: {name: per_site, unit: year, requests_per_unit: 5}
  - key: path
    value: /img/*
    share_threshold: true
    rate_limit: {unit: hour, requests_per_unit: 2}
  - key: path
    value: /api/*
    rate_limit: {unit: hour, requests_per_unit: 2}
  - key: trial
    shadow_mode: true
    rate_limit: {unit: hour, requests_per_unit: 1}
  - key: model
    quota_mode: true
    rate_limit: {unit: day, requests_per_unit: 1}
  - key: closed
    rate_limit: {unit: second, requests_per_unit: 0}
