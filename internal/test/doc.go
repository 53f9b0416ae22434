// Package test holds the black-box tests of package gencache, a file for each subject. They use the public API.
//
// Most run on a rig, which is one store in a testing/synctest bubble (helpers_test.go), or in a fleet of stores that
// share a log and a remote (fleet_test.go). Package simulation checks the same promises on random histories.
package test
