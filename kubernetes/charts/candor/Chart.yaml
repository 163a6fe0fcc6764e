apiVersion: v2
name: candor
description: Counts and records why the databases that candor runs have failed
type: application
version: 0.1.0
appVersion: dev
