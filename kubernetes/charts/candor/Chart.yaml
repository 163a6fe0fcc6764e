apiVersion: v2
name: candor
description: Puts candor into databases, and counts and records why they have failed
type: application
version: 0.1.0
appVersion: dev
