// Package metrics defines what a server process reports to Prometheus.
package metrics

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/terrace/terrace/internal/store"
)

// Metrics count what one process has done. The gauges read the store, so they cover all processes. No label names a stack.
type Metrics struct {
	Requests *prometheus.HistogramVec // by status code
	Steps    *prometheus.HistogramVec // by kind of step
	Results  *prometheus.CounterVec   // by the status that a worker left a deployment in
	Messages *prometheus.CounterVec   // by channel and result

	registry *prometheus.Registry
}

// New registers the metrics.
func New(s *store.Store) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	gauge := func(name, help string, read func() int) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	drives := func(taken bool) func() int {
		return func() (n int) {
			all, _ := s.AllDrives() // terrace_store_up reports a failure
			for _, d := range all {
				if taken == (d.Lease != "") {
					n++
				}
			}
			return n
		}
	}
	gauge("terrace_deployments_queued", "Deployments that wait for a worker or a lock.", drives(false))
	gauge("terrace_deployments_running", "Deployments that a worker has.", drives(true))
	gauge("terrace_runs_waiting", "Runs that wait for a person.", func() int { n, _ := s.CountWaiting(); return int(n) })
	gauge("terrace_store_up", "1 if the store answers.", func() int {
		if s.Ping(context.Background()) != nil {
			return 0
		}
		return 1
	})
	return &Metrics{
		registry: registry,
		Requests: with.NewHistogramVec(prometheus.HistogramOpts{Name: "terrace_http_request_seconds", Help: "Time to answer a request."}, []string{"code"}),
		Steps: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "terrace_step_seconds", Help: "Time that a step of a run took.", Buckets: prometheus.ExponentialBuckets(0.1, 3, 10),
		}, []string{"step"}),
		Results: with.NewCounterVec(prometheus.CounterOpts{
			Name: "terrace_deployment_results_total", Help: "Deployments that a worker has left, by status.",
		}, []string{"status"}),
		Messages: with.NewCounterVec(prometheus.CounterOpts{
			Name: "terrace_notifications_total", Help: "Attempts to deliver a message.",
		}, []string{"channel", "result"}),
	}
}

// Handler serves the metrics to Prometheus.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
