// Package workload generates and reads sequences of reads and touches.
package workload
