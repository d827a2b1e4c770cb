import { render } from 'preact';
import { App } from './app.js';
import { connect } from './state/connection.js';

connect();
render(<App />, document.body);
